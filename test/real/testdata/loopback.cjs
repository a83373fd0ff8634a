// Loaded before a Node server that would listen on every interface, and keeps it to loopback.
const { Server } = require("node:net");

// This comes after the look-up of a host, which would delay the port that callers read at once.
const listen = Server.prototype._listen2;
Server.prototype._listen2 = function (_address, port, _family, ...rest) {
  return listen.call(this, "127.0.0.1", port, 4, ...rest);
};
