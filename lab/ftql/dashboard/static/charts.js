// The dashboard's charts, drawn by Plotly from a snapshot.
"use strict";

const CHART_COLORS = { line: "#0072b2", collisions: "#d55e00", reference: "#566573", grid: "#eef1f4" };
const CHART_CONFIG = { staticPlot: true };
const MAX_LABEL_LENGTH = 36;
const MAX_LABELLED_ACTIONS = 12;
const MAX_LABELLED_EVENTS = 4;
const MIN_WIDTH_FOR_EVENT_LABELS = 420;

/** Truncate users' text, and escape it, because Plotly interprets HTML tags in labels. */
function escapeLabel(text) {
  const label = text.length > MAX_LABEL_LENGTH ? `${text.slice(0, MAX_LABEL_LENGTH - 1)}…` : text;
  return label.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** Draw `traces` in the element `id`, or hide its panel if there are none. */
function drawChart(id, traces, { xaxis = {}, yaxis = {}, ...layout }) {
  const element = document.getElementById(id);
  element.parentElement.hidden = traces.length === 0;
  if (traces.length === 0) {
    return;
  }
  const style = getComputedStyle(document.body);
  const fontSize = 0.8 * parseFloat(style.fontSize);
  const axis = { automargin: true, gridcolor: CHART_COLORS.grid, zeroline: false, nticks: 5 };
  const commonLayout = {
    width: element.clientWidth,
    height: element.clientHeight,
    font: { family: style.fontFamily, size: fontSize, color: CHART_COLORS.reference },
    margin: { l: 3 * fontSize, r: fontSize, t: fontSize / 2, b: 2 * fontSize },
    xaxis: { ...axis, showgrid: false, showline: true, linecolor: "#b8c2cc", ...xaxis },
    yaxis: { ...axis, rangemode: "tozero", ticklabelstandoff: 4, ...yaxis },
    showlegend: false,
  };
  Plotly.react(element, traces, { ...commonLayout, ...layout }, CHART_CONFIG);
}

/** Return a line for one field of the history, as a list that is empty if it has no values. */
function buildLineTraces(history, field, line, name = "") {
  const values = history.map((rates) => rates[field]);
  if (values.every((value) => value === null)) {
    return [];
  }
  const rounds = history.map((rates) => rates.rounds);
  const mode = history.length === 1 ? "markers" : "lines";
  return [{ x: rounds, y: values, mode, name, line: { width: 2.5, ...line }, cliponaxis: false }];
}

function buildTimeLayout(snapshot) {
  const scheduledRounds = snapshot.log.filter((entry) => entry.is_scheduled).map((entry) => entry.rounds);
  const line = { color: "#9aa7b3", width: 1, dash: "dot" };
  return {
    xaxis: { range: [0, Math.max(snapshot.totals.rounds, 1)], separatethousands: true },
    shapes: scheduledRounds.map((x) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line })),
  };
}

function buildEventLabels(snapshot) {
  if (document.getElementById("welfare-chart").clientWidth < MIN_WIDTH_FOR_EVENT_LABELS) {
    return [];
  }
  const entries = snapshot.log.filter((entry) => entry.is_scheduled).slice(-MAX_LABELLED_EVENTS);
  return entries.map((entry, index) => ({
    text: escapeLabel(entry.text),
    x: entry.rounds,
    xanchor: entry.rounds > 0.7 * snapshot.totals.rounds ? "right" : "left",
    y: 0.09 * index,
    yref: "paper",
    yanchor: "bottom",
    bgcolor: "#ffffffcc",
    showarrow: false,
  }));
}

function drawWelfareChart(snapshot) {
  const optimumName = snapshot.is_optimum_bound ? "upper bound" : "optimum";
  const optimumLine = { color: CHART_COLORS.reference, dash: "dash", width: 1.5 };
  const traces = [
    ...buildLineTraces(snapshot.history, "welfare", { color: CHART_COLORS.line }, "played"),
    ...buildLineTraces(snapshot.history, "optimal_welfare", optimumLine, optimumName),
  ];
  const timeLayout = buildTimeLayout(snapshot);
  drawChart("welfare-chart", traces, {
    ...timeLayout,
    xaxis: { ...timeLayout.xaxis, title: { text: "Round", standoff: 4 } },
    annotations: buildEventLabels(snapshot),
    showlegend: traces.length > 1,
    legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom" },
  });
}

function drawLoadsChart({ loads, run }) {
  const actionIndices = [...loads.keys()];
  const bars = { type: "bar", x: actionIndices, y: loads, marker: { color: actionIndices.map(getActionColor) } };
  const xaxis = {};
  if (loads.length <= MAX_LABELLED_ACTIONS) {
    xaxis.tickvals = actionIndices;
    xaxis.ticktext = run.has_channels ? actionIndices : run.player_list.action_sets[0].map(escapeLabel);
  }
  drawChart("loads-chart", loads.length > 0 ? [bars] : [], { xaxis });
}

function drawCharts(snapshot) {
  const { history } = snapshot;
  if (history.length === 0) {
    return;
  }
  const collisionTraces = buildLineTraces(history, "collision_rate", { color: CHART_COLORS.collisions });
  const bitTraces = buildLineTraces(history, "bits_per_action", { color: CHART_COLORS.line });
  // Panels share a row, so all are shown or hidden before any is measured.
  document.getElementById("loads-chart").parentElement.hidden = snapshot.loads.length === 0;
  document.getElementById("collisions-chart").parentElement.hidden = collisionTraces.length === 0;
  drawWelfareChart(snapshot);
  drawLoadsChart(snapshot);
  drawChart("collisions-chart", collisionTraces, { ...buildTimeLayout(snapshot), yaxis: { tickformat: ".0%" } });
  drawChart("bits-chart", bitTraces, buildTimeLayout(snapshot));
}
