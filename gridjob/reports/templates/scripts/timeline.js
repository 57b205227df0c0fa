// One feeder's risk over the past year, above its faults, alarms and work.
// Times are in weeks from the start of that year.

const PLOT = { left: 58, right: 14, top: 10, height: 140, lane: 26 };

function drawTimeline(feeder, width) {
  const { weeks, slots, months, lanes, averages } = DATA.timeline;
  const risks = detailRows("risks", feeder)[0]?.chances ?? [];
  const average = averages[view.horizon];
  const events = detailRows("events", feeder);

  const highest = Math.max(...risks, ...average);
  const step = roundStep(highest / 2.5);
  const ceiling = Math.ceil(highest / step) * step;
  const x = (week) => PLOT.left + (week / weeks) * (width - PLOT.left - PLOT.right);
  const y = (percent) => PLOT.top + PLOT.height * (1 - percent / ceiling);
  const laneFoot = (place) => y(0) + 6 + PLOT.lane * (place + 1);
  const foot = laneFoot(lanes.length - 1);

  const chart = svgElement("svg", {
    viewBox: `0 0 ${width} ${foot + 24}`,
    role: "img",
    "aria-label": "The feeder's chance of a fault over the past year, with its faults, alarms and work",
  });
  const add = (name, attributes, ...children) => chart.appendChild(svgElement(name, attributes, ...children));
  const label = (text, top) => add("text", { x: PLOT.left - 8, y: top + 4, "text-anchor": "end" }, text);
  const rule = (top) => add("line", { class: "grid", x1: x(0), x2: x(weeks), y1: top, y2: top });
  const tip = (text) => svgElement("title", {}, text);

  for (let tick = 0; tick <= Math.round(ceiling / step); tick += 1) {
    rule(y(tick * step));
    label(`${Number((tick * step).toPrecision(3))}%`, y(tick * step));
  }
  months.forEach(({ week, name }, place) => {
    add("line", { class: "grid", x1: x(week), x2: x(week), y1: y(0), y2: foot + 5 });
    if (place % (width < 500 ? 3 : 2) === 0 && week < weeks - 2) {
      add("text", { x: x(week), y: foot + 18, "text-anchor": "middle" }, name);
    }
  });

  lanes.forEach((lane, place) => {
    const [bottom, middle] = [laneFoot(place), laneFoot(place) - PLOT.lane / 2];
    rule(bottom);
    label(lane.label, middle);
    for (const [from, to] of lane.unknown) {
      const span = x(to) - x(from);
      add("rect", { class: "unknown", x: x(from), y: bottom - PLOT.lane + 2, width: span, height: PLOT.lane - 3 });
      if (span > 70) add("text", { x: x(from) + span / 2, y: middle + 4, "text-anchor": "middle" }, "no records");
    }
    const own = events.filter((event) => event.lane === lane.name);
    const busiest = Math.max(4, ...own.map((event) => event.count));
    const half = Math.min(4, 0.45 * (x(1) - x(0)));
    for (const { week, count } of own) {
      const at = x(week + 0.5);
      const shapes = {
        faults: `M${at - 5} ${middle + 5}h10l-5 -11z`,
        alarms: `M${at - half} ${bottom}h${2 * half}v${-2 - ((PLOT.lane - 6) * count) / busiest}h${-2 * half}z`,
        work: `M${at - half} ${middle - half}h${2 * half}v${2 * half}h${-2 * half}z`,
      };
      const words = `${lane.label} in the week from ${DATA.timeline.week_starts[week]}: ${count}`;
      add("path", { class: lane.name, d: shapes[lane.name] }, tip(words));
      if (lane.name !== "faults") continue;
      add("line", { class: "fault-line", x1: at, x2: at, y1: PLOT.top, y2: y(0) });
      if (count > 1) add("text", { x: at, y: middle - 8, "text-anchor": "middle" }, count);
    }
  });

  // The line breaks where the feeder had no forecast.
  const line = (values) =>
    values
      .map((value, place) =>
        value === null ? "" : `${(values[place - 1] ?? null) === null ? "M" : "L"}${x(slots[place].week)} ${y(value)}`,
      )
      .join("");
  add("path", { class: "average", d: line(average) });
  add("path", { class: "risk", d: line(risks) });
  risks.forEach((value, place) => {
    if (value === null) return;
    const r = place === risks.length - 1 ? 4.5 : 2.5;
    add("circle", { class: "point", cx: x(slots[place].week), cy: y(value), r }, tip(`${slots[place].day}: ${value}%`));
  });
  return chart;
}
