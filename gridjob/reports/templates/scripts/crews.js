// The work list and the headings, which follow the chosen district and order.

function showHeadings() {
  document.body.classList.toggle("one-district", Boolean(view.district));
  for (const words of document.querySelectorAll("[data-in-district]")) {
    words.textContent = view.district && ` in ${view.district}`;
  }
  const order = byId("order").selectedOptions[0].text.toLowerCase();
  byId("ranking-order").textContent = order + (view.reversed ? ", in reverse" : "");
}

function showCrews() {
  const table = byId("crews-table");
  const visits = FEEDERS.filter((feeder) => feeder.listed && (!view.district || feeder.district === view.district))
    .sort((a, b) => a.place - b.place)
    .slice(0, Number(table.dataset.most));
  table.tBodies[0].replaceChildren(...copies(byId("crews-row"), visits));
  byId("crews-none").hidden = visits.length > 0;
  if (byId("crews-district")) byId("crews-district").selectedIndex = DATA.districts.indexOf(view.district) + 1;
}

/** After startRanking, whose menu of orders words the heading. */
function startCrews() {
  watch(["district", "order", "reversed"], showHeadings);
  if (byId("crews-table")) watch(["district"], showCrews);
  byId("crews-district")?.addEventListener("change", ({ target }) =>
    choose({ district: DATA.districts[target.selectedIndex - 1] ?? "", page: 1 }),
  );
}
