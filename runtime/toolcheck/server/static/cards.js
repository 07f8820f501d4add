// Keeps cards up to date, and decides without leaving the page.
//
// A list that moved under the pointer could turn a click into an approval of the wrong call. So no
// card is taken out, none shrinks, and buttons that have just moved take no click for a moment.

import { ignoreClicksBriefly, load } from "./shared.js";

const POLL_MS = 2000;
const PATIENCE_MS = 15000;
const MAX_WATCHED = 100;

const byId = (id) => document.getElementById(id);
const cards = byId("cards");
const deadlines = new WeakMap();
const maskedFacts = new WeakMap();
const deciding = new WeakSet();
let clicksAnswered = 0;

const word = (name, count) => byId("words").dataset[name].replace("{count}", count);
const loadPatiently = (url) => load(url, { signal: AbortSignal.timeout(PATIENCE_MS) });

// A reason that is being typed is kept under its call's id, for as long as the tab is open.
function withDraft(card, use) {
  try {
    return use(sessionStorage, `toolcheck:${cards.dataset.owner}:${card.dataset.call}`);
  } catch {
    return null; // the browser keeps nothing for this site
  }
}

function keepDraft({ target }) {
  withDraft(target.closest(".card"), (drafts, key) => drafts.setItem(key, target.value));
}

function restoreDraft(card) {
  const reason = card.querySelector("textarea");
  if (reason) reason.value = withDraft(card, (drafts, key) => drafts.getItem(key)) ?? reason.value;
  else withDraft(card, (drafts, key) => drafts.removeItem(key));
}

// The server gives a duration and not a time, since this machine's clock may be wrong.
function countDown() {
  for (const left of cards.querySelectorAll(".left")) {
    if (!deadlines.has(left)) {
      deadlines.set(left, Date.now() + left.dataset.seconds * 1000);
      left.title = left.textContent;
    }
    const seconds = Math.max(0, Math.round((deadlines.get(left) - Date.now()) / 1000));
    const [unit, size] = seconds >= 7200 ? ["hours", 3600] : seconds >= 120 ? ["minutes", 60] : [];
    left.textContent = word(unit ?? "seconds", Math.floor(seconds / (size ?? 1)));
    left.classList.toggle("soon", seconds < 120);
  }
}

function withoutSurprise(change) {
  const forms = () => [...cards.querySelectorAll("form")];
  const place = (form) => form.getBoundingClientRect().top;
  const before = new Map(forms().map((form) => [form, place(form)]));
  change();
  countDown();
  // A new form counts too: Withdraw may now stand where a double click on Confirm would land.
  forms().filter((form) => before.get(form) !== place(form)).forEach(ignoreClicksBriefly);
}

function notice(kind, text) {
  return Object.assign(document.createElement("div"), {
    className: kind,
    tabIndex: -1,
    textContent: text,
  });
}

function redraw(card, fresh) {
  const hadFocus = card.contains(document.activeElement);
  const lasting = card.querySelector(".answer[data-lasting]");
  card.style.minHeight = `${card.getBoundingClientRect().height}px`;
  card.dataset.version = fresh.dataset.version;
  card.toggleAttribute("data-open", "open" in fresh.dataset);
  card.replaceChildren(...fresh.children, ...(lasting ? [lasting] : []));
  maskedFacts.delete(card);
  restoreDraft(card);
  if (hadFocus) card.querySelector(".outcome, textarea").focus({ preventScroll: true });
}

// A budget's figure can change at every poll. Only its sentence does then, and the buttons stay.
function updateFigures(card, fresh) {
  const reasons = card.querySelector(".facts:not([data-shown]) .reasons");
  const news = fresh.querySelector(".reasons");
  if (reasons && news && reasons.dataset.figures !== news.dataset.figures) reasons.replaceWith(news);
}

function markGone(card) {
  const gone = card.cloneNode();
  gone.removeAttribute("data-open");
  gone.dataset.version = "";
  gone.append(card.querySelector(".tool").cloneNode(true), notice("outcome plain", word("gone")));
  redraw(card, gone);
}

function follow(page) {
  for (const part of page.querySelectorAll("[data-follow]")) {
    const own = byId(part.id);
    if (own && own.innerHTML !== part.innerHTML) own.replaceChildren(...part.childNodes);
  }
}

function merge(page, watched) {
  const list = page.getElementById("cards");
  if (list.dataset.owner !== cards.dataset.owner) return location.assign(cards.dataset.source);
  cards.dataset.version = list.dataset.version;
  const arrived = [...list.children].filter((card) => !byId(card.id));
  for (const card of cards.children) {
    const fresh = page.getElementById(card.id);
    if (fresh && fresh.dataset.version !== card.dataset.version) redraw(card, fresh);
    else if (fresh) updateFigures(card, fresh);
    else if (watched.includes(card)) markGone(card);
  }
  cards["newestFirst" in cards.dataset ? "prepend" : "append"](...arrived);
  arrived.forEach(restoreDraft);
  if (arrived.length) byId("news").textContent = word("arrived", arrived.length);
  follow(page);
  byId("empty")?.toggleAttribute("hidden", cards.children.length > 0);
}

async function refresh() {
  const url = new URL(cards.dataset.source, location);
  const watched = [...cards.querySelectorAll(".card[data-open]")].slice(0, MAX_WATCHED);
  url.searchParams.set("seen", cards.dataset.version);
  for (const card of watched) url.searchParams.append("watch", card.dataset.call);
  const asked = clicksAnswered;
  const answer = await loadPatiently(url).catch(() => null);
  const hasNews = Boolean(answer?.page.getElementById("cards"));
  byId("signed-out").hidden = !answer?.isSignedOut;
  byId("offline").hidden = hasNews || answer?.status === 204 || Boolean(answer?.isSignedOut);
  // News that set out before a click was answered may be older than that answer.
  if (hasNews && asked === clicksAnswered) withoutSurprise(() => merge(answer.page, watched));
}

async function poll() {
  try {
    if (!document.hidden) await refresh();
  } finally {
    setTimeout(poll, POLL_MS);
  }
}

function answerOf(reply) {
  if (reply?.page.getElementById("cards")) return reply.page.querySelector(".answer");
  const cause = reply?.isSignedOut ? word("signedOut") : reply?.page.getElementById("cause")?.textContent;
  return notice("answer bad", cause ?? word("unheard"));
}

async function decide(event) {
  event.preventDefault();
  const form = event.target;
  const card = form.closest(".card");
  if (deciding.has(card)) return;
  const body = new URLSearchParams(new FormData(form, event.submitter));
  deciding.add(card);
  form.ariaBusy = "true";
  const reply = await load(form.action, { method: "POST", body }).catch(() => null);
  deciding.delete(card);
  form.ariaBusy = "false";
  clicksAnswered += 1;
  cards.dataset.version = "";
  withoutSurprise(() => {
    const answer = answerOf(reply);
    const fresh = reply?.page.getElementById(card.id);
    answer?.remove();
    card.querySelector(".answer")?.remove();
    if (fresh && fresh.dataset.version !== card.dataset.version) {
      // The reason went with this click, and must not wait there for the call's next stage.
      if (!answer?.matches(".bad")) withDraft(card, (drafts, key) => drafts.removeItem(key));
      redraw(card, fresh);
    }
    if (answer) card.append(answer);
    if (reply) follow(reply.page);
    // Unless the person has moved on to another card meanwhile.
    if (card.contains(document.activeElement)) answer?.focus({ preventScroll: true });
  });
}

async function toggleSensitive(event) {
  const link = event.target.closest("[data-reveal]");
  if (!link) return;
  event.preventDefault();
  const card = link.closest(".card");
  const facts = link.closest(".facts");
  let other = maskedFacts.get(card);
  if (!other) {
    const fresh = (await loadPatiently(link.href).catch(() => null))?.page.getElementById(card.id);
    if (fresh?.dataset.version !== card.dataset.version) return refresh();
    if (!facts.isConnected) return;
    other = fresh.querySelector(".facts");
  }
  if ("shown" in other.dataset) maskedFacts.set(card, facts);
  else maskedFacts.delete(card);
  cards.dataset.version = ""; // the figures in what comes back may be old
  withoutSurprise(() => facts.replaceWith(other));
  other.querySelector(".toggle").focus({ preventScroll: true });
}

export function keepUpToDate() {
  cards.addEventListener("submit", decide);
  cards.addEventListener("click", toggleSensitive);
  cards.addEventListener("input", keepDraft);
  [...cards.children].forEach(restoreDraft);
  countDown();
  setInterval(countDown, 1000);
  setTimeout(poll, POLL_MS);
}
