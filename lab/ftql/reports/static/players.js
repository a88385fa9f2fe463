// The panel of players, for the dashboard and the replay. player_panel.py defines its data.
// Names come from users, so they are only ever assigned to textContent and title.
"use strict";

// Okabe and Ito's palette, then four colors that differ from it in lightness.
const ACTION_COLORS = [
  "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00",
  "#332288", "#b5b52a", "#882255", "#7fcdbb",
];
const GOLDEN_ANGLE_DEGREES = 137.5;
const MAX_CARD_PLAYERS = 4;
const MAX_FIXED_ACTION_ROWS = 8;
const MIN_SQUARE_OPACITY = 0.3;
const SQUARE_PANEL_ASPECT_RATIO = 2.4;

function getActionColor(actionIndex) {
  return ACTION_COLORS[actionIndex] ?? `hsl(${(actionIndex * GOLDEN_ANGLE_DEGREES) % 360}, 55%, 50%)`;
}

function formatPercent(fraction) {
  return `${Math.round(100 * fraction)}%`;
}

function createElement(tagName, className, text = "") {
  const element = document.createElement(tagName);
  element.className = className;
  element.textContent = text;
  return element;
}

function createBar(actionShares) {
  const bar = createElement("div", "bar");
  for (const [actionIndex, share] of actionShares.toSorted(([left], [right]) => left - right)) {
    const segment = bar.appendChild(document.createElement("span"));
    segment.style.width = `${100 * share}%`;
    segment.style.background = getActionColor(actionIndex);
  }
  return bar;
}

function createPlayerHeading(player) {
  const heading = createElement("div", "player-heading");
  heading.append(createElement("span", "player-name", player.name));
  if (player.status) {
    heading.append(createElement("span", "player-status", player.status));
  }
  return heading;
}

/** Return the name and the share of the action that the player uses most. */
function describeMainAction(player) {
  if (player.actionShares.length === 0) {
    return ["no play yet", ""];
  }
  const [actionIndex, share] = player.actionShares[0];
  return [player.actionNames[actionIndex], formatPercent(share)];
}

function renderCard(element, player) {
  const shareByAction = new Map(player.actionShares);
  const hasFixedRows = player.actionNames.length <= MAX_FIXED_ACTION_ROWS;
  const actionIndices = hasFixedRows ? player.actionNames.keys() : shareByAction.keys();
  const rows = createElement("div", "action-rows");
  for (const actionIndex of actionIndices) {
    const share = shareByAction.get(actionIndex) ?? 0;
    rows.append(
      createElement("span", "action-name", player.actionNames[actionIndex]),
      createBar([[actionIndex, share]]),
      createElement("span", "action-share", formatPercent(share)),
    );
  }
  element.replaceChildren(createPlayerHeading(player), rows);
}

function renderTile(element, player) {
  const [actionName, share] = describeMainAction(player);
  const caption = createElement("div", "main-action");
  caption.append(createElement("span", "action-name", actionName), createElement("span", "action-share", share));
  element.replaceChildren(createPlayerHeading(player), createBar(player.actionShares), caption);
}

function renderSquare(element, player) {
  const [actionIndex, share] = player.actionShares[0] ?? [null, 1];
  element.style.setProperty("--color", actionIndex === null ? "#e3e8ec" : getActionColor(actionIndex));
  const isPlaying = actionIndex !== null && player.status !== "absent";
  element.style.order = isPlaying ? actionIndex : player.actionNames.length;
  element.style.setProperty("--opacity", Math.max(share, MIN_SQUARE_OPACITY));
}

function selectPlayerLayout(playerList) {
  if (playerList.player_count <= MAX_CARD_PLAYERS) {
    return { name: "cards", renderPlayer: renderCard };
  }
  if (playerList.is_detailed) {
    return { name: "tiles", renderPlayer: renderTile };
  }
  return { name: "squares", renderPlayer: renderSquare };
}

/** Explain the panel's encoding, where it is not labelled. */
function describePlayerLayout(playerList) {
  const displayedCount = playerList.player_names.length;
  const sentences = [];
  if (!playerList.is_detailed) {
    sentences.push("One square per player, grouped and colored by main action; paler if it mixes.");
  }
  if (displayedCount < playerList.player_count) {
    sentences.push(`The first ${displayedCount.toLocaleString("en")} players are shown.`);
  }
  return sentences.join(" ");
}

/** Draw the players in `container`. `play` and `statuses` are indexed by player. */
function renderPlayers(container, playerList, play, statuses = []) {
  const layout = selectPlayerLayout(playerList);
  const displayedCount = playerList.player_names.length;
  container.className = `players ${layout.name}`;
  const columnCount = Math.ceil(Math.sqrt(displayedCount * SQUARE_PANEL_ASPECT_RATIO));
  container.style.setProperty("--column-count", columnCount);
  if (container.childElementCount !== displayedCount) {
    container.replaceChildren(...playerList.player_names.map(() => createElement("div", "player")));
  }
  [...container.children].forEach((element, playerIndex) => {
    const player = {
      name: playerList.player_names[playerIndex],
      actionNames: playerList.action_sets[playerList.action_set_indices[playerIndex]],
      actionShares: play[playerIndex] ?? [],
      status: statuses[playerIndex] ?? "",
    };
    element.dataset.status = player.status;
    element.title = [player.name, ...describeMainAction(player), player.status].filter(Boolean).join(" · ");
    layout.renderPlayer(element, player);
  });
}
