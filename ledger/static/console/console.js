// Conveniences only: every page works without them.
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
  if (!target.dataset.tickAll) return;
  for (const box of document.querySelectorAll(`[type=checkbox][name=${target.dataset.tickAll}]`)) {
    box.checked = target.checked;
  }
});

// The ledger bears a double click, but the second answer would replace the first, and with it a key shown once.
const SAME_CLICK_MS = 2000;
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  if (event.timeStamp - Number(form.dataset.sentAt) < SAME_CLICK_MS) event.preventDefault();
  else form.dataset.sentAt = event.timeStamp;
});
