"use strict";
// The address holds the view, as in #cluster=prod&open=shop/web@envs/prod. The page is drawn from the view alone, so a
// reload, a link and Back all give what was seen.

// The filters of a view, each with its name. The search is apart from them.
const facetNames = { state: "State", look: "Own look", cluster: "Cluster", overlay: "Overlay", namespace: "Namespace", rule: "Rule" };
const filterKeys = ["search", ...Object.keys(facetNames)];
const noFilter = Object.fromEntries(filterKeys.map((key) => [key, ""]));

// Besides its filters a view has the open entries, the lists that show all their rows, the theme, and the section or entry to scroll to.
function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const single = [...filterKeys, "theme", "at"].map((key) => [key, fields.get(key) ?? ""]);
  return { ...Object.fromEntries(single), open: fields.getAll("open"), all: fields.getAll("all") };
}

function addressOf(view) {
  const fields = Object.entries(view).flatMap(([key, values]) =>
    [values]
      .flat()
      .filter(Boolean)
      .map((value) => [key, value]),
  );
  return "#" + String(new URLSearchParams(fields)).replace(/%(2F|3A|40)/g, decodeURIComponent);
}

let view = readAddress();

// changed returns the view after a change. Another filter begins with short lists again.
function changed(change) {
  const refilters = filterKeys.some((key) => key in change && change[key] !== view[key]);
  return { ...view, at: "", ...(refilters && { all: [] }), ...change };
}

// writeAddress marks the entry of the history as seen, so that the browser restores its scroll position from then on.
function writeAddress({ replace = false } = {}) {
  const address = addressOf(view);
  const same = address === addressOf(readAddress());
  history[replace || same ? "replaceState" : "pushState"]("seen", "", address === "#" ? location.href.split("#")[0] : address);
}
