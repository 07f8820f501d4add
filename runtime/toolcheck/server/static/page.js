// What every page does. All markup and words come from the server, and every link and form also
// works without a script.

import { keepUpToDate } from "./cards.js";
import { ignoreClicksBriefly, load, localiseTimes } from "./shared.js";

// Counting a long search takes a while, so its list is shown first.
async function loadChart(link) {
  const chart = (await load(link.href).catch(() => null))?.page.getElementById("chart");
  if (chart) link.closest("#chart").replaceWith(chart);
}

// Times are shown in the browser's zone, so a search for a day must mean that zone's day.
function offerOwnZone(field) {
  if (field.value || field.form.since.value || field.form.until.value) return;
  field.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
  document.getElementById("zone").textContent = field.value;
}

// A double click would send an amendment twice, or send one that was only to be looked at.
function guardAmendment(form) {
  form.querySelectorAll("[data-fresh]").forEach(ignoreClicksBriefly);
  form.addEventListener("submit", () => ignoreClicksBriefly(form));
}

localiseTimes(document);
document.querySelectorAll("#amend").forEach(guardAmendment);
document.querySelectorAll("[data-load]").forEach(loadChart);
document.querySelectorAll("[name=zone]").forEach(offerOwnZone);
document.querySelectorAll("#cards").forEach(keepUpToDate);
