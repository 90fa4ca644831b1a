// Conveniences only: every page works without them.
document.addEventListener("click", (event) => {
  for (const menu of document.querySelectorAll(".sg-menu[open]")) {
    if (!menu.contains(event.target)) menu.open = false;
  }
});
