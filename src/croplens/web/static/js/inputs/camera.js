// The live camera.
import { ask } from "../dialogs.js";
import { h } from "../dom.js";

/** Browsers give a page the camera only on this computer or over HTTPS. */
export const hasLiveCamera = () => Boolean(navigator.mediaDevices?.getUserMedia);

/** Resolves to a file, or to nothing. */
export async function takePhoto() {
  const wanted = { video: { facingMode: "environment", width: { ideal: 4096 }, height: { ideal: 3072 } } };
  const stream = await navigator.mediaDevices.getUserMedia(wanted).catch(() => {
    throw new Error("no camera could be opened. Allow it in the browser, or choose a photo instead");
  });
  const video = h("video", { srcObject: stream, autoplay: true, playsInline: true, muted: true });

  async function snap() {
    await video.play();
    const canvas = h("canvas", { width: video.videoWidth, height: video.videoHeight });
    canvas.getContext("2d").drawImage(video, 0, 0);
    const picture = await new Promise((done) => canvas.toBlob(done, "image/jpeg", 0.95));
    return new File([picture], `Photo ${new Date().toLocaleTimeString("sv").replaceAll(":", ".")}.jpg`);
  }

  try {
    return await ask("Camera", [video, h("p.hint", "Fill the frame, in even light.")], "Take the photo", snap);
  } finally {
    stream.getTracks().forEach((track) => track.stop());
  }
}
