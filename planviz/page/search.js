// Finds the cards whose text holds every word typed.

const search = { words: [], matches: [], at: -1 };

function nodeWords(node) {
  return node ? [node.op, node.composite, node.written, node.name, node.called, node.scope, node.source] : [];
}

function loopWords(step) {
  return [step.routine, step.caption.note, ...(step.loops ?? []).map((loop) => loop.kind)];
}

function searchText(card) {
  const { step, node, buffer } = subjectOf(card);
  let words = [];
  if (node) words = [...nodeWords(node), typeText(node), node.layout, node.steps.map(loopWords)];
  if (buffer) words = [card.title, card.detail];
  if (step && !card.children) {
    words = [
      Object.values(step.caption), loopWords(step), step.emitter, step.scope, step.source, `#${step.number}`,
      step.nodes.map((id) => nodeWords(nodes.get(id))),
      [...step.reads, ...step.writes].map((id) => buffers[id].name),
    ];
  }
  return words.flat(2).filter(Boolean).join(" ").toLowerCase();
}

function markMatches() {
  const { words } = search;
  const matches = (card) => words.every((word) => (card.text ??= searchText(card)).includes(word));
  search.matches = words.length > 0 ? stage.diagram.cards.filter(matches) : [];
  const lit = new Set(search.matches.map(shownAs));
  for (const [card, elements] of stage.elements) elements.card.classList.toggle("matched", lit.has(card));
  byId("world").classList.toggle("searching", words.length > 0);
  const place = search.at >= 0 && search.at < search.matches.length ? `${search.at + 1} of ` : "";
  byId("matches").textContent = words.length === 0 ? "" : place ? place + search.matches.length : `${search.matches.length} found`;
}

function onSearchInput() {
  search.words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  search.at = -1;
  markMatches();
  select(null);
}

function onSearchKey(event) {
  const count = search.matches.length;
  if (event.key === "Escape") {
    clearSearch();
    event.target.blur();
  } else if (event.key === "Enter" && count > 0) {
    search.at = (event.shiftKey ? Math.max(search.at, 0) + count - 1 : search.at + 1) % count;
    goTo(subjectOf(search.matches[search.at]));
    markMatches();
  }
}

function clearSearch() {
  byId("search").value = "";
  search.words = [];
  markMatches();
  showDetails();
}
