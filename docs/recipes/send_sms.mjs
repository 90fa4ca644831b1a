const UNCONFIRMED = "smsguard gave no answer, so this text may or may not have gone out. Calling again is safe.";

// The first object comes from your code, the second from the model.
export async function sendSms({ runId, stepId, purpose, sender }, { to, text }) {
  let failure;
  for (const pause of [0, 500, 1500, 3000]) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    try {
      const response = await fetch(`${process.env.SMSGUARD_URL}/v1/sms/send`, {
        method: "POST",
        headers: { authorization: `Bearer ${process.env.SMSGUARD_KEY}`, "content-type": "application/json" },
        body: JSON.stringify({ run_id: runId, step_id: stepId, purpose, sender, to, text }),
        signal: AbortSignal.timeout(30_000),
      });
      if ([200, 400, 401, 413].includes(response.status)) return await response.json();
      failure = `HTTP ${response.status}: ${(await response.text()).slice(0, 300)}`;
    } catch (error) {
      failure = String(error.cause ?? error);
    }
  }
  return { status: "unconfirmed", detail: failure, hint: UNCONFIRMED };
}
