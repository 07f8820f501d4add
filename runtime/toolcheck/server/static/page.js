// Keeps the cards up to date, and decides without leaving the page. All markup comes from the
// server, and every link and form also works without this script.
//
// No card is ever taken out or put before another: a list that moved under the pointer could
// turn a click into an approval of the wrong call.

const POLL_MS = 2000;
const PATIENCE_MS = 15000;

const byId = (id) => document.getElementById(id);
const cards = byId("cards");
const deadlines = new WeakMap();
const maskedFacts = new WeakMap();

async function load(url, options) {
  const response = await fetch(url, options);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return { status: response.status, page };
}

const loadList = (url) => load(url, { signal: AbortSignal.timeout(PATIENCE_MS) });

function localiseTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    if (Number.isNaN(moment.getTime())) continue;
    time.title ||= time.textContent;
    time.textContent = moment.toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
  }
}

function span(seconds) {
  if (seconds >= 7200) return `${Math.floor(seconds / 3600)} h`;
  return seconds >= 120 ? `${Math.floor(seconds / 60)} min` : `${seconds} s`;
}

// The server gives a duration and not a time, since this machine's clock may be wrong.
function countDown() {
  for (const left of cards.querySelectorAll(".left")) {
    if (!deadlines.has(left)) deadlines.set(left, Date.now() + left.dataset.seconds * 1000);
    const seconds = Math.round((deadlines.get(left) - Date.now()) / 1000);
    left.textContent = seconds > 0 ? `${span(seconds)} left` : "Expired";
    left.classList.toggle("soon", seconds < 120);
  }
}

function warn(text) {
  const trouble = byId("trouble");
  if (trouble.textContent !== text) trouble.textContent = text;
  trouble.hidden = !text;
}

function notice(tone, text) {
  const outcome = document.createElement("div");
  Object.assign(outcome, { className: `outcome ${tone}`, tabIndex: -1, textContent: text });
  return outcome;
}

function showOutcome(card, outcome) {
  card.querySelector(".outcome")?.remove();
  card.append(outcome);
}

function close(card, state, outcome) {
  const hadFocus = card.contains(document.activeElement);
  card.style.minHeight = `${card.getBoundingClientRect().height}px`;
  card.dataset.state = state;
  if (maskedFacts.has(card)) card.querySelector(".facts").replaceWith(maskedFacts.get(card));
  card.querySelector("form").remove();
  showOutcome(card, outcome);
  if (hadFocus) outcome.focus({ preventScroll: true });
}

function copyCounts(page) {
  for (const count of page.querySelectorAll(".count, #more")) {
    byId(count.id)?.replaceChildren(count.textContent);
  }
}

function merge(page) {
  const fresh = page.getElementById("cards");
  if (fresh.dataset.owner !== cards.dataset.owner) return location.reload();
  cards.dataset.version = fresh.dataset.version;
  for (const card of cards.children) {
    if (page.getElementById(card.id)) continue;
    if (card.dataset.state === "busy") cards.dataset.version = ""; // look again afterwards
    if (card.dataset.state) continue;
    close(card, "gone", notice("plain", "No longer waiting: decided elsewhere, or expired."));
  }
  const arrived = [...fresh.children].filter((card) => {
    const known = byId(card.id);
    return !known || known.dataset.state === "gone";
  });
  for (const card of arrived) {
    localiseTimes(card);
    if (byId(card.id)) byId(card.id).replaceWith(card);
    else cards.append(card);
  }
  if (arrived.length) byId("news").textContent = `${arrived.length} new to decide.`;
  copyCounts(page);
  byId("empty").hidden = cards.children.length > 0;
  countDown();
}

async function refresh() {
  try {
    const { status, page } = await loadList(`?seen=${cards.dataset.version}`);
    if (status === 401) return warn("You are signed out. Sign in again to go on.");
    if (status !== 204) merge(page);
    warn("");
  } catch {
    warn("The service is unavailable, so this list may be out of date. Trying again…");
  }
}

async function poll() {
  if (!document.hidden) await refresh();
  setTimeout(poll, POLL_MS);
}

async function decide(event) {
  event.preventDefault();
  const form = event.target;
  const card = form.closest(".card");
  if (card.dataset.state) return;
  const body = new URLSearchParams(new FormData(form, event.submitter));
  card.dataset.state = "busy";
  form.ariaBusy = "true";
  const answer = await load(form.action, { method: "POST", body }).catch(() => null);
  form.ariaBusy = "false";
  delete card.dataset.state;
  const cause = answer?.page.getElementById("cause")?.textContent;
  const unheard = "No answer came, so this may or may not be decided. Trying again is safe.";
  const outcome = answer?.page.querySelector(".outcome") ?? notice("bad", cause ?? unheard);
  if ("final" in outcome.dataset) {
    close(card, "decided", outcome);
    copyCounts(answer.page);
  } else {
    showOutcome(card, outcome);
  }
  // Unless the person has moved on to another card meanwhile.
  if (card.contains(document.activeElement)) outcome.focus({ preventScroll: true });
}

async function toggleSensitive(event) {
  const link = event.target.closest("[data-reveal]");
  if (!link) return;
  event.preventDefault();
  const card = link.closest(".card");
  const facts = link.closest(".facts");
  let other = maskedFacts.get(card);
  if (!other) {
    const answer = await loadList(link.href).catch(() => null);
    other = answer?.page.getElementById(card.id)?.querySelector(".facts");
    if (!other) return refresh();
    if (!facts.isConnected || !card.querySelector("form")) return;
    localiseTimes(other);
  }
  if ("shown" in other.dataset) maskedFacts.set(card, facts);
  else maskedFacts.delete(card);
  facts.replaceWith(other);
  other.querySelector(".toggle").focus({ preventScroll: true });
}

localiseTimes(document);
if (cards) {
  cards.addEventListener("submit", decide);
  cards.addEventListener("click", toggleSensitive);
  countDown();
  setInterval(countDown, 1000);
  setTimeout(poll, POLL_MS);
}
