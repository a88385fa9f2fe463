// Polls the run's snapshots (snapshot.py) and shows each one, until the final one.
"use strict";

const RETRY_DELAY_MILLISECONDS = 2000;
const MIN_CHART_INTERVAL_MILLISECONDS = 1400; // drawing takes CPU time that the run could use
const MAX_EXACT_COUNT = 1e7;

let latestSnapshot = null;
let lastChartTime = -Infinity;

function formatCount(count) {
  const options = count < MAX_EXACT_COUNT ? {} : { notation: "compact", maximumSignificantDigits: 4 };
  return count.toLocaleString("en", options);
}

function formatNumber(value) {
  return value.toLocaleString("en", { maximumSignificantDigits: 3 });
}

function setText(id, text) {
  document.getElementById(id).textContent = text;
}

function setStatus(status) {
  setText("status", status);
  document.getElementById("status").dataset.status = status;
}

function describeWelfare({ recent, is_optimum_bound: isBound }) {
  if (recent === null) {
    return { label: "Welfare", value: "–", note: "" };
  }
  const figure = { label: "Welfare", value: formatNumber(recent.welfare), note: "per round, recently" };
  if (recent.optimal_welfare !== null) {
    const reference = `${isBound ? "bound" : "optimum"} ${formatNumber(recent.optimal_welfare)}`;
    figure.note = recent.efficiency === null ? reference : `${formatPercent(recent.efficiency)} of ${reference}`;
  }
  return figure;
}

function describeAgents({ agent_counts: counts, run }) {
  const { connected, ...otherCounts } = counts;
  const exceptions = Object.entries(otherCounts).filter(([, count]) => count > 0);
  return {
    label: "Agents connected",
    value: `${formatCount(connected)} of ${formatCount(run.player_list.player_count)}`,
    note: exceptions.map(([status, count]) => `${formatCount(count)} ${status}`).join(", ") || "all on time",
    isAlert: counts.late + counts.gone > 0,
  };
}

function listKeyFigures(snapshot) {
  const { totals, recent } = snapshot;
  const figures = [describeWelfare(snapshot)];
  if (recent !== null && recent.collision_rate !== null) {
    const note = `${formatCount(totals.collisions)} in total`;
    figures.push({ label: "Collisions", value: formatPercent(recent.collision_rate), note });
  }
  const bitsNote = totals.actions > 0 ? `${formatNumber(totals.bits_down / totals.actions)} per action` : "";
  figures.push(
    { label: "Feedback bits", value: formatCount(totals.bits_down), note: bitsNote },
    { label: "Feedback messages", value: formatCount(totals.messages_down), note: `for ${formatCount(totals.actions)} actions` },
  );
  if ("connected" in snapshot.agent_counts) {
    figures.push(describeAgents(snapshot));
  }
  return figures;
}

function createKeyFigure({ label, value, note, isAlert }) {
  const element = createElement("div", isAlert ? "panel alert" : "panel");
  element.append(createElement("dt", "", label), createElement("dd", "value", value), createElement("dd", "note", note));
  return element;
}

function createLogItem(entry) {
  const item = document.createElement("li");
  item.append(
    createElement("span", "log-round", formatCount(entry.rounds)),
    createElement("span", entry.is_scheduled ? "scheduled" : "", entry.text),
  );
  return item;
}

function renderHeader({ run, totals, status, conclusion }) {
  document.title = `${run.title} · ftql dashboard`;
  setText("title", run.title);
  setText("subtitle", run.subtitle);
  setStatus(status);
  setText("rounds", formatCount(totals.rounds));
  setText("round-count", formatCount(run.round_count));
  document.getElementById("progress").value = totals.rounds / run.round_count;
  setText("conclusion", conclusion);
  document.getElementById("conclusion").hidden = conclusion === "";
}

function renderSnapshot(snapshot) {
  const { run } = snapshot;
  renderHeader(snapshot);
  document.getElementById("key-figures").replaceChildren(...listKeyFigures(snapshot).map(createKeyFigure));
  renderPlayers(document.getElementById("players"), run.player_list, snapshot.play, snapshot.agent_statuses);
  setText("players-scope", run.replica_count > 1 ? "recent play in replica 0" : "recent play");
  setText("players-note", describePlayerLayout(run.player_list));
  setText("loads-title", run.has_channels ? "Loads" : "Actions");
  setText("loads-unit", run.has_channels ? "devices per channel" : "players on each");
  document.getElementById("log").replaceChildren(...snapshot.log.toReversed().map(createLogItem));
  const overhead = `${formatCount(snapshot.overhead_bytes)} bytes of handshakes and control messages are not feedback.`;
  setText("telemetry", snapshot.overhead_bytes > 0 ? overhead : "");
}

function redrawCharts() {
  if (window.Plotly && latestSnapshot?.history.length > 0) {
    drawCharts(latestSnapshot);
    lastChartTime = performance.now();
  }
}

/** Return the next snapshot and its version, or null if the server is unreachable. */
async function fetchSnapshot(query) {
  try {
    const response = await fetch(`snapshot?${new URLSearchParams(query)}`);
    return await response.json();
  } catch {
    return null;
  }
}

// The server holds each request until it has a new snapshot. No timer paces the loop, so it also
// receives the final snapshot in a background tab, where browsers throttle timers.
async function pollSnapshots() {
  const query = { viewer: crypto.randomUUID(), version: "" };
  while (!latestSnapshot?.is_final) {
    const response = await fetchSnapshot(query);
    if (response === null) {
      setStatus("disconnected");
      await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MILLISECONDS));
      continue;
    }
    query.version = response.version;
    latestSnapshot = response.snapshot;
    renderSnapshot(latestSnapshot);
    if (latestSnapshot.is_final || performance.now() - lastChartTime >= MIN_CHART_INTERVAL_MILLISECONDS) {
      redrawCharts();
    }
  }
}

document.getElementById("chart-library").addEventListener("load", redrawCharts);
window.addEventListener("resize", redrawCharts);
pollSnapshots();
