// Keeps the selection, the view and the theme in the address, as in plan.html#step=8&view=graph&theme=dark.

const viewNames = { summary: "summary", steps: "plan", nodes: "graph" };
// Browsers refuse a page that changes its address too often, as a held key would.
const addressPause = 120;
let addressTimer = null;

function followAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const { dataset } = document.documentElement;
  if (["light", "dark"].includes(address.get("theme"))) dataset.theme = address.get("theme");
  const view = Object.keys(viewNames).find((name) => viewNames[name] === address.get("view") && data[name] !== null);
  showView(view ?? (address.has("step") ? "steps" : firstView()));

  const lists = { step: steps, node: [...nodes.values()], buffer: buffers, set: sets.all, group: stage.diagram.groups };
  const kind = Object.keys(lists).find((name) => address.has(name));
  if (!kind) {
    goTo(address.has("peak") ? { peak: true } : steps.length === 1 ? { step: steps[0] } : null);
    return;
  }
  const item = lists[kind].find((other) => nameInAddress(other) === address.get(kind));
  goTo(item ? { [kind]: item } : null);
  const range = kind === "step" && steps.length > 0 ? ` Its steps are 0 to ${outerCount - 1}.` : "";
  if (!item) showNotice(`This plan has no ${kind} ${address.get(kind).slice(0, 20)}.${range}`);
}

function nameInAddress(item) {
  return item.number ?? `${item.id}`;
}

function presentAddress() {
  const [kind, item] = Object.entries(stage.selection ?? {})[0] ?? [];
  const { theme } = document.documentElement.dataset;
  const parts = [
    kind === "peak" ? kind : kind && `${kind}=${nameInAddress(item)}`,
    (kind || stage.view !== firstView()) && `view=${viewNames[stage.view]}`,
    theme && `theme=${theme}`,
  ];
  return parts.filter(Boolean).join("&");
}

function writeAddress() {
  if (addressTimer || presentAddress() === location.hash.slice(1)) return;
  history.replaceState(null, "", `#${presentAddress()}`);
  addressTimer = setTimeout(() => {
    addressTimer = null;
    writeAddress();
  }, addressPause);
}
