// Requests to a view's Python side, and its news. wire.py writes the messages.

const ARRAYS = { uint8: Uint8Array, int32: Int32Array, float32: Float32Array, float64: Float64Array };

export function unpack(view) {
  const buffer = view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength); // aligned, unlike the original
  const length = new Uint32Array(buffer, 0, 1)[0];
  return JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 8, length)), (_, value) =>
    Object.hasOwn(ARRAYS, value?.$array) ? new ARRAYS[value.$array](buffer, 8 + length + value.offset, value.size) : value,
  );
}

export class Link {
  revision = null;
  listeners = new Map();
  #waiting = new Map();
  #name = Math.random().toString(36).slice(2); // one view may be shown twice, and both get every reply
  #count = 0;

  constructor(send) {
    this.send = send;
  }

  // If the view is rebuilt meanwhile, the promise never settles: whoever asked is gone.
  call(method, args = {}) {
    const id = `${this.#name}-${++this.#count}`;
    return new Promise((resolve, reject) => {
      this.#waiting.set(id, { resolve, reject });
      this.send({ id, method, args, revision: this.revision });
    });
  }

  on(event, listener) {
    this.listeners.set(event, listener);
  }

  receive(message) {
    if (message.event) return this.listeners.get(message.event)?.(message.data);
    const asker = this.#waiting.get(message.id);
    this.#waiting.delete(message.id);
    if (!asker || message.stale) return;
    this.revision = message.revision ?? this.revision;
    if ("error" in message) asker.reject(new Error(message.error));
    else asker.resolve(message.result);
  }

  forget() {
    this.#waiting.clear();
    this.listeners.clear();
  }
}

// Runs `work` now or, if it is still running, once more when it ends. So the last request wins.
export function latest(work) {
  let running = false;
  let again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    try {
      while (again) {
        again = false;
        await work();
      }
    } finally {
      running = false;
    }
  };
}
