// Filters the conversations, and brings a link's target into view. Without this, the page shows them all.
const bar = document.querySelector(".bar");
const form = bar.querySelector("form");
const conversations = [...document.querySelectorAll(".conversation")];

// Case and accents do not count in a search.
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const titles = new Map(conversations.map((each) => [each, folded(each.querySelector(".title").textContent)]));

function filter() {
  const state = form.elements.state.value;
  const words = folded(form.elements.words.value).split(/\s+/);
  for (const each of conversations) {
    const isFound = words.every((word) => titles.get(each).includes(word));
    each.hidden = !isFound || (state !== "" && each.dataset.state !== state);
  }
  const shown = conversations.filter((each) => !each.hidden).length;
  const count = shown ? `${shown} of ${conversations.length} shown` : "No conversation matches.";
  bar.querySelector("output").value = shown < conversations.length ? count : "";
  measureBar();
}

// The bar and an open conversation's title stay at the top, so what is scrolled to must clear them.
function measureBar() {
  bar.parentElement.style.setProperty("--bar", `${bar.offsetHeight}px`);
}

function measureTitle(conversation) {
  conversation.style.setProperty("--title", `${conversation.querySelector("summary").offsetHeight}px`);
}

let revealedHash;

// Not every browser opens a closed fold for a link, and none undoes a filter.
function reveal() {
  revealedHash = location.hash;
  const target = document.getElementById(location.hash.slice(1));
  const conversation = target?.closest(".conversation");
  if (!conversation) return;
  if (conversation.hidden) {
    form.reset();
    filter();
  }
  for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  measureTitle(conversation);
  target.scrollIntoView();
  (target.matches("details") ? target.querySelector("summary") : target).focus({ preventScroll: true });
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", () => {
  filter();
  if (bar.parentElement.getBoundingClientRect().top < 0) bar.parentElement.scrollIntoView();
});
for (const each of conversations) {
  each.addEventListener("toggle", () => {
    if (each.open) measureTitle(each);
    // Closed from far down its chat, it would be left above the window.
    else if (each.getBoundingClientRect().top < bar.offsetHeight) each.scrollIntoView();
  });
}
// A link is followed at once. "hashchange" comes a moment later, and would undo a key that was pressed in between.
addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  location.assign(link.href);
  reveal();
});
addEventListener("hashchange", () => {
  if (location.hash !== revealedHash) reveal();
});
addEventListener("resize", measureBar);

form.hidden = false;
filter();
reveal();
