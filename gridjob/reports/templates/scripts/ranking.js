// The ranking: search, filter, sort and pages. Only one page of rows is ever in the document.

const FILTERS = ["district", "search", "flagged"];
const SORTING = ["horizon", ...FILTERS, "order", "reversed"];
const PAGING = [...SORTING, "rows", "page"];

// The rows that pass the filters, in order, and those of them on show.
const ranking = { rows: [], page: [] };

const alphabet = new Intl.Collator("en", { numeric: true });
const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
// Figures arrive as they are shown, such as 1,230 or ▼ 0.4, and sort by what the reader sees.
const numberIn = (text) => text && Number(text.replace("▼", "-").replace(/[^-\d.]/g, ""));

// What each order compares, and whether it starts from the largest. Rank breaks ties.
const ORDERS = {
  rank: { key: (row) => row.rank },
  chance: { key: (row) => -row.rank, descending: true },
  feeder_id: { key: (row) => row.feeder_id },
  substation: { key: (row) => row.substation },
  district: { key: (row) => row.district },
  change: { key: (row) => numberIn(row.change), descending: true },
  faults: { key: (row) => numberIn(row.faults), descending: true },
  minutes: { key: (row) => numberIn(row.minutes), descending: true },
  cost: { key: (row) => numberIn(row.cost), descending: true },
  length: { key: (row) => numberIn(row.times_peers), descending: true },
};

function searchText(row) {
  const feeder = FEEDERS[row.feeder];
  const names = [feeder.feeder_id, feeder.name, feeder.substation, feeder.district];
  return (feeder.searchText ??= fold(names.join("\n")));
}

/** What was typed, and the same without the word that sheets and exports put before an id. */
function soughtPhrases() {
  const typed = view.search.trim();
  return [typed, typed.replace(/^feeder(\s+|$)/i, "")];
}

function matchingRows() {
  const phrases = soughtPhrases().map(fold);
  return wholeRanking().filter(
    (row) =>
      (!view.district || row.district === view.district) &&
      (!view.flagged || row.flags) &&
      phrases.some((phrase) => !phrase || searchText(row).includes(phrase)),
  );
}

const isDescending = () => Boolean(ORDERS[view.order].descending) !== view.reversed;

/** Unknown values come last, whichever way the order runs. A search for an id puts it first. */
function sorted(rows) {
  const { key } = ORDERS[view.order];
  const sign = isDescending() ? -1 : 1;
  const sought = soughtPhrases().map(fold);
  const compare = (a, b) => (typeof a === "string" ? alphabet.compare(a, b) : a - b);
  return rows
    .map((row) => ({ row, value: key(row) ?? null, exact: sought.includes(fold(row.feeder_id)) }))
    .sort(
      (a, b) =>
        b.exact - a.exact ||
        (a.value === null) - (b.value === null) ||
        sign * compare(a.value, b.value) ||
        a.row.rank - b.row.rank,
    )
    .map(({ row }) => row);
}

const lastPage = () => Math.max(1, Math.ceil(ranking.rows.length / view.rows));
const currentPage = () => Math.min(view.page, lastPage());

function showPage() {
  const first = (currentPage() - 1) * view.rows;
  ranking.page = ranking.rows.slice(first, first + view.rows);
  const table = byId("ranking-table");
  table.tBodies[0].replaceChildren(...copies(byId("ranking-row"), ranking.page));
  table.classList.toggle("by-substation", view.order === "substation" || view.search !== "");
  [...table.tHead.rows[0].cells].forEach((heading, column) => {
    const isOrdered = heading.dataset.order === view.order;
    heading.ariaSort = isOrdered ? (isDescending() ? "descending" : "ascending") : null;
    for (const row of table.rows) row.cells[column].classList.toggle("ordered", isOrdered);
  });
  byId("shown").textContent = describePage(first);
}

function showControls() {
  if (byId("search").value !== view.search) byId("search").value = view.search;
  if (byId("district")) byId("district").selectedIndex = DATA.districts.indexOf(view.district) + 1;
  if (byId("flagged")) byId("flagged").checked = view.flagged;
  byId("order").value = view.order === "chance" ? "rank" : view.order;
  byId("page-size").value = view.rows;
  // Not `disabled`, which would take the keyboard's focus from the button just pressed.
  byId("previous").ariaDisabled = currentPage() === 1;
  byId("next").ariaDisabled = currentPage() === lastPage();
}

/** Names the filters too, because the controls do not print. */
function describePage(first) {
  const filters = [
    view.district && ` in ${view.district}`,
    view.flagged && " with a flag of their own",
    view.search.trim() && ` matching “${view.search.trim()}”`,
  ]
    .filter(Boolean)
    .join("");
  if (!ranking.page.length) return `No feeders${filters}.`;
  const [from, to] = [1, ranking.page.length].map((place) => (first + place).toLocaleString("en"));
  return `${from} to ${to} of ${counted(ranking.rows.length, "feeder")}${filters}`;
}

function turnPage(pages) {
  const page = clamp(currentPage() + pages, 1, lastPage());
  if (page === currentPage()) return;
  choose({ page });
  if (byId("ranking-table").getBoundingClientRect().top < 0) byId("ranking").scrollIntoView();
}

function startRanking() {
  watch(SORTING, () => (ranking.rows = sorted(matchingRows())));
  watch(PAGING, showPage);
  watch(PAGING, showControls);

  const onChange = (id, read) => byId(id)?.addEventListener("change", ({ target }) => choose({ ...read(target), page: 1 }));
  onChange("district", (menu) => ({ district: DATA.districts[menu.selectedIndex - 1] ?? "" }));
  onChange("flagged", (box) => ({ flagged: box.checked }));
  onChange("order", (menu) => ({ order: menu.value, reversed: false }));
  onChange("page-size", (menu) => ({ rows: Number(menu.value) }));
  byId("search").addEventListener("input", ({ target: { value: search } }) => {
    // A search is one step for Back, however many letters it has.
    choose({ search, page: 1 }, { amend: Boolean(view.search && search) });
  });
  byId("previous").addEventListener("click", () => turnPage(-1));
  byId("next").addEventListener("click", () => turnPage(1));
  for (const heading of document.querySelectorAll("#ranking-table [data-order]")) {
    const { order } = heading.dataset;
    heading.addEventListener("click", () => choose({ order, reversed: order === view.order && !view.reversed, page: 1 }));
  }
}
