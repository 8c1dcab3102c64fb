// The rules: those that have come up beside the board, and all of them in a dialog.

import { byId, element } from "./elements.js";

const [list, sign] = [byId("lessons"), byId("new-lessons")];
const toggled = new Map(); // By title, whether the player has left a lesson open.
let listed = null;

function openDialog(heading, lessons) {
  const rule = ({ title, text }) => element("article", {}, element("h2", {}, title), element("p", {}, text));
  byId("rules-title").textContent = heading;
  byId("rules-list").replaceChildren(...lessons.map(rule));
  byId("rules").showModal();
  byId("rules").scrollTop = 0;
}

function entry({ title, text, new: isNew }) {
  const summary = element("summary", {}, title);
  const details = element("details", { class: isNew && "new" }, summary, element("p", {}, text));
  details.open = Boolean(toggled.get(title));
  summary.onclick = (event) => {
    event.preventDefault();
    toggled.set(title, (details.open = !details.open));
    details.scrollIntoView({ block: "nearest" });
  };
  return details;
}

export function showLessons({ title, lessons, rules }) {
  const [fresh, older] = [true, false].map((isNew) => lessons.filter((each) => each.new === isNew));
  const heading = fresh.length === 1 ? "A new rule" : `${fresh.length} new rules`;
  sign.textContent = `${heading}: ${fresh.map((each) => each.title).join(", ")}`;
  sign.onclick = () => openDialog(heading, fresh);
  byId("open-rules").onclick = () => openDialog(`The rules of this game of ${title}`, rules);
  if (listed === JSON.stringify(lessons)) return; // The player may be reading one.
  listed = JSON.stringify(lessons);
  list.replaceChildren(...[...fresh, ...older.reverse()].map(entry));
  if (fresh.length) list.scrollTop = 0;
}

/** Opens the new lessons that fit whole, and leaves the rest as titles. If those are out of sight, a sign says so. */
function fit() {
  const fresh = [...list.querySelectorAll(".new")];
  const untouched = fresh.filter((each) => !toggled.has(each.firstChild.textContent));
  const end = () => (fresh.length ? fresh.at(-1).offsetTop + fresh.at(-1).offsetHeight : 0);
  const fits = () => end() <= list.clientHeight;
  const isInSight = () => fits() && list.getBoundingClientRect().top + scrollY + end() <= innerHeight;

  function openWhatFits() {
    for (const each of untouched) each.open = true;
    if (fits()) return;
    for (const each of untouched) each.open = false;
    for (const each of untouched) {
      each.open = true;
      each.open = fits();
    }
  }

  const { scrollTop } = list;
  sign.hidden = true;
  openWhatFits();
  sign.hidden = !fresh.length || isInSight();
  openWhatFits(); // The sign takes room from the list.
  list.scrollTop = scrollTop;
}

// Every screen has controls of its own, which leave the list more room or less.
new MutationObserver(fit).observe(byId("decision"), { childList: true, subtree: true });
window.addEventListener("resize", fit);
