// The results, as payload.py packs them.

const DATA = JSON.parse(document.getElementById("data").textContent);

/** Rows from columns. A column with few distinct values holds them once, with a code per row. */
function unpack(table) {
  const rows = [];
  for (const [name, column] of Object.entries(table)) {
    const values = column.codes ? column.codes.map((code) => column.values[code]) : column;
    values.forEach((value, place) => {
      (rows[place] ??= {})[name] = value;
    });
  }
  return rows;
}

const FEEDERS = unpack(DATA.feeders);
const FORECASTS = unpack(DATA.forecasts);
const FEEDER_PLACES = new Map(FEEDERS.map((feeder, place) => [feeder.feeder_id, place]));

const rankings = new Map();

/** Every feeder's row for the chosen horizon, by rank. */
function wholeRanking() {
  if (!rankings.has(view.horizon)) {
    // Each row inherits its feeder's fields, which spares a copy of them for every horizon.
    const rows = FORECASTS.filter((forecast) => forecast.horizon_days === view.horizon).map((forecast) =>
      Object.assign(Object.create(FEEDERS[forecast.feeder]), forecast),
    );
    rankings.set(view.horizon, rows);
  }
  return rankings.get(view.horizon);
}

const unpacked = new Map();

/** A feeder's rows in one of the detail tables, for the chosen horizon if the table has one. */
function detailRows(table, feeder) {
  if (!unpacked.has(table)) unpacked.set(table, unpack(DATA.details[table]));
  return unpacked
    .get(table)
    .filter((row) => row.feeder === feeder && (row.horizon_days ?? view.horizon) === view.horizon);
}
