// Shows the server's document, and sends moves. The server alone knows the game, so a reload loses nothing.

import { followArrow, keepFocusInGame } from "./arrows.js";
import { choosePatron, layTiles } from "./das.js";
import { answer, move } from "./dubh_solus.js";
import { button, byId, capital, element, hint, row, setControls, showPictures } from "./elements.js";
import { showLessons } from "./lessons.js";
import { place } from "./place.js";
import { ignoreRepeats } from "./repeats.js";
import { checkReplay, replayAddress, request } from "./server.js";

// Each sets up the picture and the controls, and may return a handler for keys.
const DECISIONS = { patron: choosePatron, lay: layTiles, move, answer };
const PAUSE_MS = 450; // Lets players see their own move before the reply.
const REFUSED = { move: "Your move was not played.", again: "No new game was started." };
const small = matchMedia("(max-width: 1179px), (max-height: 659px), (orientation: portrait)");

let state = null;
let onKey = null;
let busy = false;
let hasFailed = false;

function setBusy(value) {
  busy = value;
  document.body.setAttribute("aria-busy", value);
}

/** Sends one request, and then lets the opponent reply. */
async function advance(path, body) {
  if (busy) return;
  setBusy(true);
  hasFailed = false;
  byId("error").textContent = "";
  try {
    show(await request(path, body), REFUSED[path]);
    while (!state.over && !state.choices) {
      const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
      const pause = new Promise((resolve) => setTimeout(resolve, still ? 0 : PAUSE_MS));
      show((await Promise.all([request("opponent", {}), pause]))[0]);
    }
  } catch (error) {
    showError(error);
    hasFailed = true;
    offerRetry();
  }
  setBusy(false);
}

const offerRetry = () => setControls(row(button("Try again", () => advance("state"), { class: "primary" })));

function show(next, ifRefused = "") {
  if (next.restarted) {
    state = null;
    byId("error").textContent = `${ifRefused} dasolus play was started again, so this is another game.`;
  } else if (next.refused && ifRefused) {
    byId("error").textContent = `${ifRefused} The game had moved on in another tab, and is shown as it is now.`;
  }
  const told = state?.number === next.number ? state.logged : 0;
  const fresh = next.log.slice(Math.max(0, next.log.length - (next.logged - told)));
  byId("announcement").textContent = state ? fresh.join(" ") : "";
  state = next;
  const decision = `${state.sitting} ${state.version}`;
  if (place.decision !== decision) Object.assign(place, { decision, draft: {} });
  byId("answer").textContent = state.answer;
  document.title = `${state.title} against ${state.opponent}`;
  byId("seat").textContent = `You are ${state.seat_in_a_sentence}`;
  byId("opponent").textContent = byId("opponent").title = `against ${state.opponent}`;
  byId("log").replaceChildren(...state.log.map((line) => element("li", {}, line)));
  showLessons(state);
  showFinished();
  showDecision();
}

const showError = (error) => (byId("error").textContent = capital(error.message));

function replayLinks(game, watch, save, kind = false) {
  const address = replayAddress("json", game);
  const saving = element("a", { href: address, download: `${state.game}-replay-${game}.json` }, save);
  saving.onclick = () => void checkReplay(address).catch(showError); // A failed download gives no reason.
  return [element("a", { class: kind, href: replayAddress("html", game), target: "_blank" }, watch), saving];
}

/** The game on the board has its links among the controls. */
function showFinished() {
  const games = state.finished
    .slice(0, state.number - 1)
    .map(({ seat, result }, index) =>
      element("li", {}, `As ${seat}: ${result}`, ...replayLinks(index + 1, "Watch", "Save")),
    );
  const open = Boolean(byId("finished").firstChild?.open);
  const summary = element("summary", {}, `Earlier games (${games.length})`);
  const list = element("details", { open }, summary, element("ol", {}, ...games));
  byId("finished").replaceChildren(...(games.length ? [list] : []));
}

function showDecision() {
  const review = `${state.sitting} ${state.number} ${state.review?.heading}`;
  const isReviewing = state.review && review !== place.reviewed;
  const shown = isReviewing ? state.review : state;
  document.body.classList.toggle("small", small.matches);
  const picture = showPictures(small.matches ? shown.parts : [shown.picture]);
  byId("prompt").textContent = isReviewing ? state.review.heading : state.prompt;
  onKey = null;
  setControls();
  if (isReviewing) {
    const next = () => {
      place.reviewed = review;
      showDecision();
    };
    setControls(row(button("Next game", next, { class: "primary" })));
  } else if (state.over) {
    showEnd();
  } else if (state.choices) {
    const play = (chosen) => advance("move", { move: chosen });
    onKey = DECISIONS[state.choices.kind]({ ...state, picture, draft: place.draft, play });
  }
}

function showEnd() {
  const again = (label, swap_seats) => button(label, () => advance("again", { swap_seats }));
  setControls(
    hint("The replay shows the whole truth, with all that was hidden from you."),
    row(...replayLinks(state.number, "Watch the replay", "Save the replay", "primary")),
    row(again("Play again", false), again(`Play again as ${capital(state.other_seat)}`, true)),
  );
}

ignoreRepeats();
keepFocusInGame();
small.addEventListener("change", () => {
  if (state) showDecision();
  if (hasFailed) offerRetry();
});
document.addEventListener("keydown", (event) => {
  if (busy || byId("rules").open || event.ctrlKey || event.metaKey || event.altKey) return;
  followArrow(event);
  onKey?.(event.key);
});
advance("state");
