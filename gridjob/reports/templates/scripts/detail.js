// The sheet about one feeder.

function feederSheet(row) {
  const { feeder } = row;
  const [figures] = detailRows("figures", feeder);
  const record = { ...FEEDERS[feeder], ...row, ...figures, detailed: Boolean(figures), brief: !figures };

  const sheet = byId("detail-sheet").content.cloneNode(true);
  fill(sheet, record);
  for (const list of sheet.querySelectorAll("[data-rows]")) {
    const { rows: table } = list.dataset;
    const rows = table === "flags" ? flagsOf(row) : detailRows(table, feeder);
    list.replaceChildren(...copies(list.querySelector("template"), rows));
    list.closest(".part").hidden = !rows.length;
  }
  disableRetired(sheet);
  return sheet;
}

function showSheet() {
  const dialog = byId("detail");
  const row = wholeRanking().find((candidate) => candidate.feeder_id === view.feeder);
  const isSameFeeder = dialog.open && dialog.dataset.feeder === view.feeder;
  const scrolled = isSameFeeder ? dialog.scrollTop : 0;
  dialog.dataset.feeder = view.feeder;
  dialog.replaceChildren(
    row ? feederSheet(row) : fill(byId("unknown-sheet").content.cloneNode(true), { feeder_id: view.feeder }),
  );
  if (!dialog.open) dialog.showModal();
  const chart = byId("timeline");
  if (chart?.clientWidth) chart.append(drawTimeline(row.feeder, chart.clientWidth));
  dialog.querySelector(row && isSameFeeder ? '[aria-pressed="true"]' : "[data-close]").focus();
  dialog.scrollTop = scrolled;
}

/** The browser returns the focus to what opened the sheet, unless a new horizon redrew that. */
function closeSheet() {
  const dialog = byId("detail");
  dialog.close();
  if (!document.activeElement.matches("body, #detail *")) return;
  const links = [...document.querySelectorAll("#ranking-table .feeder")];
  links.find((link) => link.textContent === dialog.dataset.feeder)?.focus({ preventScroll: true });
}

const flagsOf = (row) =>
  DATA.flags.filter((flag) => flag.shared_in.includes(view.horizon) || row.flags?.split(", ").includes(flag.label));

/** Past faults may name a feeder that is no longer ranked, and so has no sheet. */
function disableRetired(root) {
  for (const link of root.querySelectorAll(".feeder")) link.disabled = !FEEDER_PLACES.has(link.textContent);
}

/** When the first of two clicks opens or closes a sheet, the second lands on something else. */
function ignoreSecondClicks() {
  let feederAtFirst;
  const ignore = (event) => {
    if (event.type === "mousedown" && event.detail === 1) feederAtFirst = view.feeder;
    if (event.detail < 2 || feederAtFirst === view.feeder) return;
    event.preventDefault();
    event.stopPropagation();
  };
  for (const type of ["mousedown", "click"]) addEventListener(type, ignore, { capture: true });
}

function startDetail() {
  const dialog = byId("detail");
  const title = document.title;
  watch(["feeder", "horizon"], () => (view.feeder ? showSheet() : closeSheet()));
  watch(["feeder"], () => (document.title = view.feeder ? `Feeder ${view.feeder} · ${title}` : title));
  disableRetired(document);
  ignoreSecondClicks();

  // Where the press began: selecting text may end outside the sheet.
  let isPressOutside = false;
  dialog.addEventListener("mousedown", ({ clientX }) => (isPressOutside = clientX < dialog.offsetLeft));
  document.addEventListener("click", ({ target }) => {
    const link = target.closest("#ranking-table tbody tr")?.querySelector(".feeder") ?? target.closest(".feeder");
    if (link) {
      link.focus({ preventScroll: true });
      choose({ feeder: link.textContent });
    } else if (target.closest("[data-close]") || (target === dialog && isPressOutside)) {
      choose({ feeder: "" });
    }
  });
  // Escape closes it without a click.
  dialog.addEventListener("close", () => {
    if (view.feeder && !dialog.open) choose({ feeder: "" });
  });
}
