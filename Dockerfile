FROM python:3.14-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/opt/smsguard uv sync --locked --no-default-groups --no-editable

FROM python:3.14-slim
COPY --from=build /opt/smsguard /opt/smsguard
RUN useradd --system smsguard && install -d -o smsguard -m 700 /data
USER smsguard
ENV PATH=/opt/smsguard/bin:$PATH SMSGUARD_DATA_DIR=/data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["smsguard"]
CMD ["serve", "--host", "0.0.0.0"]
