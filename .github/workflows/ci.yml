name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    # .ci/run installs PostgreSQL, PgBouncer and Chromium from Debian.
    container: python:3.14-trixie
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 26
      - run: git config --global --add safe.directory '*'
      - run: .ci/run
