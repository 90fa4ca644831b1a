// Every page works without this script, but then shows times in UTC, answers a decision on a page of its own, and has
// no navigation on a narrow screen.
(() => {
  const cookie = (name) => document.cookie.split("; ").find((pair) => pair.startsWith(`${name}=`))?.split("=")[1];

  // Times

  const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const wantsUtc = () => localStorage.getItem("smsguard.utc") === "yes";
  const rememberZone = () => {
    document.cookie = `smsguard_zone=${wantsUtc() ? "UTC" : ownZone}; path=/admin/; max-age=31536000; samesite=lax`;
  };
  rememberZone();

  addEventListener("DOMContentLoaded", () => {
    const button = document.querySelector("[data-switch-zone]");
    if (!button || ownZone === "UTC") return;
    button.hidden = false;
    button.textContent = wantsUtc() ? "Use my zone" : "Use UTC";
    button.addEventListener("click", () => {
      localStorage.setItem("smsguard.utc", wantsUtc() ? "no" : "yes");
      rememberZone();
      location.replace(location.href.split("#")[0]);
    });
  });

  // The theme. Older versions of Unfold stored it in quotes, which Unfold now takes for no theme at all.

  const theme = localStorage.getItem("adminTheme");
  if (theme?.startsWith('"')) localStorage.setItem("adminTheme", theme.replaceAll('"', ""));

  // The navigation on a narrow screen

  const showNavigation = (shown) => document.querySelector(".sg-menu-button")?.setAttribute("aria-expanded", shown);
  document.addEventListener("keydown", ({ key }) => key === "Escape" && showNavigation(false));
  document.addEventListener("click", ({ target }) => {
    if (target.closest(".sg-menu-button")) showNavigation(true);
    if (target.closest(".sg-shade")) showNavigation(false);
  });

  // Menus, copying and ticks

  document.addEventListener("click", (event) => {
    for (const menu of document.querySelectorAll(".sg-menu[open]")) {
      if (!menu.contains(event.target)) menu.open = false;
    }
  });

  document.addEventListener("click", async ({ target }) => {
    if (!target.dataset?.copy) return;
    const source = document.getElementById(target.dataset.copy);
    getSelection().selectAllChildren(source);
    // Only a secure page has a clipboard. Elsewhere the text is left selected.
    await navigator.clipboard?.writeText(source.textContent);
    target.textContent = navigator.clipboard ? "Copied" : "Selected";
  });

  document.addEventListener("change", ({ target }) => {
    if (target.name === "shown" || target.dataset.tickAll) document.getElementById("outcome-ticked")?.replaceChildren();
    if (!target.dataset.tickAll) return;
    for (const box of document.querySelectorAll(`[type=checkbox][name=${target.dataset.tickAll}]:enabled`)) {
      box.checked = target.checked;
    }
  });

  // The first half of a double tap can put a button under the finger, by opening a page or showing the bar for ticked
  // messages. The second half must not press that button.

  const DOUBLE_TAP_MS = 1000;
  const FINGER_PX = 30;
  let lastTap = JSON.parse(sessionStorage.getItem("smsguard.tap"));
  let lastPressed = null;
  document.addEventListener("input", ({ target }) => target.type === "checkbox" || (lastTap = null));
  document.addEventListener("click", (event) => {
    if (!event.detail) return; // It came from the keyboard.
    const tap = { x: event.clientX, y: event.clientY, at: Date.now() };
    const button = event.target.closest("button");
    const isSecondHalf = lastTap && tap.at - lastTap.at < DOUBLE_TAP_MS && Math.hypot(tap.x - lastTap.x, tap.y - lastTap.y) < FINGER_PX;
    if (isSecondHalf && button !== lastPressed && button?.form?.method === "post") return event.preventDefault();
    [lastTap, lastPressed] = [tap, button];
    sessionStorage.setItem("smsguard.tap", JSON.stringify(tap));
  }, true);

  // Sending forms

  const SAME_CLICK_MS = 2000;
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (form.method !== "post") return;
    // A login in another tab changes the token.
    for (const field of form.querySelectorAll("[name=csrfmiddlewaretoken]")) field.value = cookie("csrftoken") ?? field.value;
    if ("inPlace" in form.dataset) {
      event.preventDefault();
      decideInPlace(form, event.submitter);
    } else if (event.timeStamp - Number(form.dataset.sentAt) < SAME_CLICK_MS) {
      // The ledger bears a double click, but the second answer would replace the first, and with it a key shown once.
      event.preventDefault();
    } else {
      form.dataset.sentAt = event.timeStamp;
    }
  });

  // The answer is laid over the card's buttons, so that nothing on the page moves.
  async function decideInPlace(form, button) {
    if (form.ariaBusy === "true") return;
    const outcome = form.querySelector(".sg-outcome");
    const say = (name) => outcome.replaceChildren(document.getElementById(name).content.cloneNode(true));
    const body = new FormData(form, button);
    form.ariaBusy = "true";
    outcome.replaceChildren();
    try {
      const response = await fetch(form.action, { method: "POST", body, headers: { "X-In-Place": outcome.id }, redirect: "manual" });
      if (response.ok) showOutcomes(await response.text());
      else say(response.status === 403 || response.type === "opaqueredirect" ? "not-allowed" : "no-answer");
    } catch {
      say("no-answer");
    }
    form.ariaBusy = "false";
  }

  function showOutcomes(html) {
    for (const part of new DOMParser().parseFromString(html, "text/html").body.children) {
      document.getElementById(part.id)?.replaceChildren(...part.childNodes);
    }
    for (const box of document.querySelectorAll(".sg-held:has(.sg-outcome .final) [type=checkbox]")) box.disabled = true;
    for (const box of document.querySelectorAll("[type=checkbox]:is(:disabled, [data-tick-all])")) box.checked = false;
  }
})();
