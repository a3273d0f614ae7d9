// textual.js leaves the keyboard to the page until a click. It marks the body once it is connected.
new MutationObserver((_, observer) => {
  if (document.body.classList.contains("-loaded")) {
    observer.disconnect();
    document.querySelector("#terminal textarea").focus();
  }
}).observe(document.body, { attributeFilter: ["class"] });
