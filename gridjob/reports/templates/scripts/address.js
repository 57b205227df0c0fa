// What the reader has chosen to see. The address holds all of it, as in #horizon=365&feeder=007,
// so that Back, a link and a reload show the same. Controls change the address; the page follows.

const valuesOf = (selector, read) => [...document.querySelectorAll(selector)].map(read);
const PAGE_SIZES = valuesOf("#page-size option", (option) => Number(option.value));

// Each choice's usual value, which the address leaves out, and the others that this report offers.
const CHOICES = {
  horizon: { usual: DATA.main_horizon, offered: valuesOf("[data-choose]", (button) => Number(button.dataset.choose)) },
  district: { usual: "", offered: DATA.districts },
  search: { usual: "" },
  flagged: { usual: false, offered: byId("flagged") ? [true] : [] },
  order: { usual: "rank", offered: ["chance", ...valuesOf("#order option", (option) => option.value)] },
  reversed: { usual: false, offered: [true] },
  rows: { usual: PAGE_SIZES[0], offered: PAGE_SIZES },
  page: { usual: 1 },
  feeder: { usual: "" },
  section: { usual: "" },
};

const view = {};
const watchers = [];

/** Calls `show` whenever one of these choices changes, after the watchers that came before it. */
function watch(names, show) {
  watchers.push({ names, show });
}

/** A link may come from another week's report. What this one lacks is named, not passed over. */
function readAddress() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const [chosen, unknown] = [{}, []];
  for (const [name, { usual, offered }] of Object.entries(CHOICES)) {
    const text = asked.get(name) || String(usual);
    const value = offered ? [usual, ...offered].find((candidate) => String(candidate) === text) : text;
    if (value === undefined) unknown.push(`${name} “${text}”`);
    chosen[name] = value ?? usual;
  }
  chosen.page = Math.max(1, parseInt(chosen.page) || 1);
  return { ...chosen, unknown: unknown.join(", ") };
}

function followAddress() {
  const before = { ...view };
  Object.assign(view, readAddress());
  for (const { names, show } of watchers) {
    if (names.some((name) => view[name] !== before[name])) show();
  }
}

/** Adds a step for Back to undo, unless `amend` makes this part of the last one. */
function choose(changes, { amend = false } = {}) {
  const chosen = { ...view, section: "", ...changes };
  const unusual = Object.keys(CHOICES).filter((name) => chosen[name] !== CHOICES[name].usual);
  const address = String(new URLSearchParams(unusual.map((name) => [name, chosen[name]])));
  if (address === location.hash.slice(1)) return;
  history[amend ? "replaceState" : "pushState"](null, "", `#${address}`);
  followAddress();
}

function showUnknownChoices() {
  const notice = byId("unknown-choices");
  notice.hidden = !view.unknown;
  notice.textContent = `This report has no ${view.unknown}, so that part of the link is ignored.`;
}

function goToSection() {
  const section = view.section && byId(view.section);
  if (!section) return;
  section.tabIndex = -1;
  section.focus({ preventScroll: true });
  section.scrollIntoView();
}

/** Call it last, once every part of the page is watching. */
function startAddress() {
  watch(["unknown"], showUnknownChoices);
  // Left to the browser, a link to a section would replace the choices in the address.
  document.addEventListener("click", (event) => {
    const link = event.target.closest('a[href^="#"]');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    choose({ section: link.hash.slice(1), feeder: "" });
    goToSection();
  });
  addEventListener("popstate", followAddress);
  followAddress();
  // After Back or a reload, the browser returns to where the reader was.
  if (performance.getEntriesByType("navigation")[0]?.type === "navigate") goToSection();
}
