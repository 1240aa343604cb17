(() => {
  "use strict";
  // A participant's page cannot know who else is in the study, so it asks the report who is next.
  if (location.hash.startsWith("#after-")) {
    const links = [...document.querySelectorAll("#section-data-quality td a")];
    const pages = [...new Set(links.map((link) => link.getAttribute("href")))];
    const next = pages[pages.indexOf(decodeURIComponent(location.hash.slice(7))) + 1];
    location.replace(next ?? "#section-data-quality");
  }

  for (const box of document.querySelectorAll(".copyable")) {
    const [button, text] = box.children;
    const label = button.textContent;
    button.onclick = async () => {
      getSelection().selectAllChildren(text);
      const copied = navigator.clipboard?.writeText(text.innerText) ?? Promise.reject();
      button.textContent = await copied.then(() => "Copied", () => "Selected: now copy it");
      setTimeout(() => (button.textContent = label), 3000);
    };
  }

  let unfolded = [];
  addEventListener("beforeprint", () => {
    unfolded = [...document.querySelectorAll("details:not([open]):not(.viewer)")];
    unfolded.forEach((details) => (details.open = true));
  });
  addEventListener("afterprint", () => unfolded.forEach((details) => (details.open = false)));
})();
