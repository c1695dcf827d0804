// The page. It draws one stimulus and its neighbours, so a study's size hardly matters.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const audio = $("audio");
const NEIGHBOURS = 20;
const PLACE = `gazepack place ${location.pathname}`;

let sheet, filter, current, anchor, cursor;
let shown = []; // Fixed when a filter is chosen, so that an answer can be revisited.
let past = [];
let autoplay = true;

const FILTERS = {
  All: () => true,
  Undecided: (s) => !standing(s).decision,
  Unconfirmed: (s) => standing(s).decision !== "drop" && !standing(s).target,
  Flagged: (s) => s.flags.length > 0,
  Conflicts: (s) => unsettled(s).length > 0,
};
const filterNames = () => Object.keys(FILTERS).filter((name) => name !== "Conflicts" || !sheet.name);
const chosen = () => (cursor === null ? null : [Math.min(anchor, cursor), Math.max(anchor, cursor)]);

// Someone who works blind sees nobody else's answers.
function standing(stimulus) {
  const own = sheet.get(stimulus.id);
  if (sheet.name) return own;
  const { decision, reason } = own.decision ? own : stimulus.undisputed;
  return { decision, reason, target: own.target ?? stimulus.undisputed.target };
}

function unsettled(stimulus) {
  const verdict = standing(stimulus);
  if (sheet.name || verdict.decision === "drop") return [];
  return stimulus.disputed.filter((field) => !verdict[field]);
}

function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

function describe({ decision, reason }) {
  return decision && (decision === "keep" ? "Keep" : "Drop") + (reason ? `: ${reason}` : "");
}

function drawHeader() {
  const count = (test) => data.stimuli.filter(test).length;
  const button = (name) =>
    element("button", `${name} ${count(FILTERS[name]).toLocaleString("en")}`, {
      ariaPressed: String(name === filter),
      onclick: () => setFilter(name),
    });
  $("filters").replaceChildren(...filterNames().map(button));
  const max = data.stimuli.length;
  const value = max - count(FILTERS.Undecided);
  Object.assign($("progress"), { max, value });
  $("progress-text").textContent = `${value.toLocaleString("en")} of ${max.toLocaleString("en")} decided`;
  $("who").textContent = sheet.name ? `Blind, as ${sheet.name}` : "Final sheet";
  $("save").textContent = `Save ${sheet.file}`;
  $("unsaved").textContent = `Unsaved changes: ${sheet.unsaved}`;
  $("autoplay").textContent = `Play on arrival: ${autoplay ? "on" : "off"}`;
}

function drawList() {
  const at = shown.indexOf(current);
  const item = (s) =>
    element("li", s.expression, {
      className: unsettled(s).length ? "conflict" : (standing(s).decision ?? (s.flags.length ? "flagged" : "")),
      ariaCurrent: s === current ? "true" : null,
      onclick: () => show(s),
    });
  $("list").replaceChildren(...shown.slice(Math.max(0, at - NEIGHBOURS), at + NEIGHBOURS).map(item));
  $("list").querySelector("[aria-current]")?.scrollIntoView({ block: "center" });
}

function drawWords() {
  const { target } = standing(current);
  const within = (span, at) => Boolean(span) && span[0] <= at && at <= span[1];
  const word = (text, at) => {
    const button = element("button", text, { onclick: (event) => choose(at, event.shiftKey) });
    button.classList.toggle("chosen", within(chosen(), at));
    button.classList.toggle("confirmed", same(target, chosen()) && within(target, at));
    if (current.times) button.append(element("small", `${current.times[at].map(Math.round).join("–")} ms`));
    return button;
  };
  $("words").replaceChildren(...current.words.map(word));
  let source = "chosen, not yet confirmed";
  if (same(chosen(), current.suggested)) source = "suggested";
  if (same(chosen(), target)) source = "confirmed";
  $("target").className = chosen() && source === "confirmed" ? source : "";
  $("target").textContent = chosen() ? `Target “${textOf(current.words, chosen())}”: ${source}` : "No target word";
}

function drawVerdict() {
  const verdict = standing(current);
  const disputed = unsettled(current).includes("decision");
  $("decision").textContent = describe(verdict) ?? (disputed ? "Conflict: excluded until settled" : "Undecided");
  $("decision").className = verdict.decision ?? (disputed ? "conflict" : "");
  $("flags").replaceChildren(...current.flags.map((flag) => element("span", `⚑ ${flag}`)));
  const vote = (v) => {
    const target = v.target && `“${textOf(current.words, v.target)}” (word ${v.target[0] + 1})`;
    return element("span", [v.name, describe(v), target].filter(Boolean).join(" · "));
  };
  const votes = sheet.name ? [] : current.votes.filter((v) => v.decision || v.target);
  $("votes").replaceChildren(...votes.map(vote));
}

function drawScene() {
  $("picture").setAttribute("href", current.picture ?? "");
  for (const box of document.querySelectorAll(".box")) {
    ["x", "y", "width", "height"].forEach((side, at) => box.setAttribute(side, current.box[at]));
  }
  $("expression").textContent = current.expression;
  const place = `${shown.indexOf(current) + 1} of ${shown.length}`;
  $("about").textContent = [current.category, `id ${current.id}`, place].filter(Boolean).join(" · ");
}

function draw() {
  $("stimulus").hidden = !current;
  $("empty").hidden = Boolean(current);
  for (const part of [drawHeader, drawList]) part();
  if (current) for (const part of [drawScene, drawWords, drawVerdict]) part();
}

function show(stimulus) {
  current = stimulus;
  $("reason-form").hidden = true;
  audio.pause();
  if (current) {
    const suggested = unsettled(current).includes("target") ? null : current.suggested;
    [anchor, cursor] = standing(current).target ?? suggested ?? [null, null];
    if (autoplay) play();
  }
  sessionStorage.setItem(PLACE, JSON.stringify({ name: sheet.name, filter, id: current?.id }));
  draw();
}

function play() {
  if (!current.audio) return;
  audio.src = current.audio;
  audio.play().catch((error) => {
    // The others mean that the person moved on, or has not yet pressed a key.
    if (error.name === "NotSupportedError") notify("The audio cannot be played. Keep this page beside the folder frozen.");
  });
}

function lightWords() {
  const now = audio.paused ? -1 : audio.currentTime * 1000;
  current?.times?.forEach(([start, end], at) => {
    $("words").children[at].classList.toggle("playing", start <= now && now < end);
  });
  if (!audio.paused) requestAnimationFrame(lightWords);
}

function notify(text) {
  $("notice").textContent = text;
}

function setFilter(name, id) {
  filter = name;
  shown = data.stimuli.filter(FILTERS[name]);
  show(shown.find((s) => s.id === id) ?? shown[0]);
}

function move(by) {
  show(shown[Math.max(0, Math.min(shown.length - 1, shown.indexOf(current) + by))]);
}

function choose(at, extend) {
  if (!current.words.length) return;
  cursor = Math.max(0, Math.min(current.words.length - 1, at));
  if (!extend || anchor === null) anchor = cursor;
  drawWords();
}

function answer(change, step) {
  past.push([current, sheet.get(current.id)]);
  notify(step && current === shown.at(-1) ? "That was the last one here. Press S to save." : "");
  sheet.set(current.id, change);
  move(step);
}

function undo() {
  if (!past.length) return;
  const [stimulus, verdict] = past.pop();
  sheet.set(stimulus.id, verdict);
  if (shown.includes(stimulus)) show(stimulus);
  else setFilter("All", stimulus.id);
}

function askReason() {
  $("reason-form").hidden = false;
  $("reason").value = sheet.get(current.id).reason ?? "";
  $("reason").select();
}

function save() {
  const href = URL.createObjectURL(new Blob([sheet.csv()], { type: "text/csv" }));
  element("a", "", { href, download: sheet.file }).click();
  sheet.markSaved();
  notify(`Downloaded. Move it into the study as ${sheet.file}, and run prepare. It lacks any spreadsheet edits made since the last prepare.`);
  drawHeader();
}

const KEEP = { decision: "keep", reason: null };
const drop = (reason) => answer({ decision: "drop", reason }, 1);
const STIMULUS_KEYS = {
  Enter: () => answer({ ...KEEP, target: chosen() }, 1),
  k: () => answer(KEEP, 1),
  t: () => answer({ target: chosen() }, 0),
  u: () => answer(BLANK, 0),
  d: askReason,
  ...Object.fromEntries(data.reasons.map((reason, at) => [at + 1, () => drop(reason)])),
  ArrowLeft: (extend) => choose((cursor ?? current.words.length) - 1, extend),
  ArrowRight: (extend) => choose((cursor ?? -1) + 1, extend),
  ArrowUp: () => move(-1),
  ArrowDown: () => move(1),
  PageUp: () => move(-NEIGHBOURS),
  PageDown: () => move(NEIGHBOURS),
  Home: () => move(-Infinity),
  End: () => move(Infinity),
  " ": play,
};
const PAGE_KEYS = {
  s: save,
  z: undo,
  f: () => setFilter(filterNames()[filterNames().indexOf(filter) + 1] ?? "All"),
  a: () => {
    autoplay = !autoplay;
    drawHeader();
  },
};
const actionOf = (key) => PAGE_KEYS[key] ?? (current && STIMULUS_KEYS[key]);

function onKey(event) {
  if (event.key === "Escape") $("reason-form").hidden = true;
  if ($("welcome").open || (event.target === $("reason") && !$("reason-form").hidden)) return;
  if (event.target.matches("button") && ["Enter", " "].includes(event.key)) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.altKey || ((event.ctrlKey || event.metaKey) && !["s", "z"].includes(key))) return;
  if (!actionOf(key)) return;
  event.preventDefault();
  // A key held down may scroll, but must not answer for stimuli that nobody saw.
  if (!event.repeat || /^(Arrow|Page)/.test(key)) actionOf(key)(event.shiftKey);
}

function start({ name, filter = "All", id }) {
  sheet = new Sheet(name, data);
  sheet.restore();
  past = [];
  notify(sheet.overruled ? `${sheet.file} has changed, and replaces this browser's answers for ${sheet.overruled} of the stimuli.` : "");
  setFilter(filter, id ?? data.stimuli.find(FILTERS.Undecided)?.id);
}

addEventListener("keydown", onKey);
addEventListener("error", (event) => notify(`${event.message} Save the sheet now.`));
addEventListener("storage", (event) => {
  if (event.key !== sheet?.key) return;
  if (JSON.parse(event.newValue)?.stamp !== sheet.stamp) return location.reload();
  sheet.restore();
  draw();
});
// A clicked button would keep the focus, and take the next Enter for itself.
addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault());
for (const button of document.querySelectorAll("[data-key]")) {
  button.onclick = () => actionOf(button.dataset.key)?.();
}
audio.onplaying = lightWords;
$("save").onclick = save;
$("who").onclick = () => $("welcome").showModal();
$("reason-form").onsubmit = (event) => {
  event.preventDefault();
  drop($("reason").value.trim() || null);
};
$("welcome").oncancel = (event) => sheet || event.preventDefault();
$("welcome").onclose = () => sheet || $("welcome").showModal();
$("welcome").onsubmit = () => {
  start({ name: $("name").value.trim().toLowerCase() });
  requestAnimationFrame(() => document.activeElement.blur());
};

const place = JSON.parse(sessionStorage.getItem(PLACE));
if (place) start(place);
else $("welcome").showModal();
