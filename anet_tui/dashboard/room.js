// A reload asks for the sign-in page, and does not offer to send the password again.
history.replaceState(null, "", "/");

// textual.js opens the socket. The ticket travels in a header, as a URL may be logged.
const ticket = document.getElementById("terminal").dataset.ticket;
window.WebSocket = class extends WebSocket {
  constructor(url) {
    super(url, ["anet", ticket]);
  }
};

// textual.js leaves the keyboard to the page until a click. It marks the body once it is connected.
new MutationObserver((_, observer) => {
  if (document.body.classList.contains("-loaded")) {
    observer.disconnect();
    document.querySelector("#terminal textarea").focus();
  }
}).observe(document.body, { attributeFilter: ["class"] });
