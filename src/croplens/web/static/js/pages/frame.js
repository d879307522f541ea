// The bar above every page but a survey's result.
import { about } from "../api.js";
import { dialog } from "../dialogs.js";
import { button, h, link } from "../dom.js";

function phone() {
  dialog("Use it on your phone", about.phone_link
    ? [
        h("p", "Connect the phone to the same Wi-Fi, and scan this with its camera."),
        h("img.qr", { src: "/api/phone.svg", alt: "QR code of the link" }),
        h("p", h("code", about.phone_link)),
        h("p.hint", "Whoever has this link can see and change your surveys, until CropLens is stopped. It is not encrypted, so use a network that you trust."),
      ]
    : [
        h("p", "Only this computer can reach CropLens now. To let in a phone on the same Wi-Fi, stop CropLens and start it again with this option:"),
        h("p", h("code", "--host 0.0.0.0")),
        h("p.hint", "A QR code will then appear here."),
      ]);
}

export const framed = (content) => [
  h("header.top",
    h("a.brand", { href: "#/" }, h("img", { src: "/static/icon.svg", alt: "", width: 30 }), "CropLens"),
    link("Models", "#/models", { symbol: "model", kind: "quiet" }),
    button("Phone", phone, { symbol: "phone", kind: "quiet.collapses" })),
  content,
];

export const backLink = () => link("Start", "#/", { symbol: "back", kind: "quiet.back" });
