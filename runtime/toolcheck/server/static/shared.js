// What the other two scripts share.

const DAY = { year: "numeric", month: "short", day: "numeric", timeZoneName: "short" };
const TIME = { ...DAY, hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const SETTLE_MS = 800;

export function ignoreClicksBriefly(buttons) {
  buttons.classList.add("moved");
  setTimeout(() => buttons.classList.remove("moved"), SETTLE_MS);
}

export function localiseTimes(root) {
  const language = document.documentElement.lang;
  const own = navigator.languages.filter((tag) => tag.split("-")[0] === language.split("-")[0]);
  const format = new Intl.DateTimeFormat([...own, language], TIME);
  for (const time of root.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    if (Number.isNaN(moment.getTime())) continue;
    time.title ||= time.textContent;
    time.textContent = format.format(moment);
  }
}

// Another page, ready for its parts to be moved into this one.
export async function load(url, options) {
  // None of these pages redirects, so a redirect is a proxy's way to its sign-in form.
  const response = await fetch(url, { ...options, redirect: "manual" });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const name of ["href", "action"]) {
    for (const element of page.querySelectorAll(`main [${name}]`)) {
      element.setAttribute(name, new URL(element.getAttribute(name), response.url));
    }
  }
  localiseTimes(page);
  const isSignedOut = response.status === 401 || response.type === "opaqueredirect";
  return { status: response.status, page, isSignedOut };
}
