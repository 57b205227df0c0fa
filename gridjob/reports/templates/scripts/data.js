// The results, as payload.py packs them, and what the reader has chosen to see.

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

const view = { horizon: null, ranking: [] };

function chooseHorizon(days) {
  view.horizon = days;
  // Each row inherits its feeder's fields, which spares a copy of them for every horizon.
  view.ranking = FORECASTS.filter((forecast) => forecast.horizon_days === days).map((forecast) =>
    Object.assign(Object.create(FEEDERS[forecast.feeder]), forecast),
  );
}

const unpacked = new Map();

/** A feeder's rows in one of the detail tables, for the chosen horizon if the table has one. */
function detailRows(table, feeder) {
  if (!unpacked.has(table)) unpacked.set(table, unpack(DATA.details[table]));
  return unpacked
    .get(table)
    .filter((row) => row.feeder === feeder && (row.horizon_days ?? view.horizon) === view.horizon);
}
