// The player's place, which the server does not know. The browser keeps it across a reload.

const KEY = "dasolus-place";

export const place = {
  decision: null, // The one that the draft belongs to.
  draft: {}, // What has been chosen and not yet sent.
  reviewed: null, // The last result in a series that the player has gone on from.
};

try {
  Object.assign(place, JSON.parse(localStorage.getItem(KEY)));
  // A phone may discard a hidden tab without a `pagehide`.
  for (const type of ["pagehide", "visibilitychange"]) {
    window.addEventListener(type, () => localStorage.setItem(KEY, JSON.stringify(place)));
  }
} catch {
  // A browser may refuse storage, and the game does not need it.
}
