// Listens on this machine's loopback, prints the port, and carries each connection over stdin and stdout.
// A line is a connection's number and, unless the connection has ended, a piece of it in base64.
const sockets = new Map();
let count = 0;
const server = require("node:net").createServer({ noDelay: true }, (socket) => {
  const id = String(++count);
  sockets.set(id, socket);
  socket.on("data", (data) => console.log(id, data.toString("base64")));
  socket.on("error", () => {}); // A "close" event follows.
  socket.on("close", () => {
    sockets.delete(id);
    console.log(id);
  });
});
server.listen(0, "127.0.0.1", () => console.log(String(server.address().port)));

require("node:readline")
  .createInterface({ input: process.stdin })
  .on("line", (line) => {
    const [id, data] = line.split(" ");
    if (data) sockets.get(id)?.write(Buffer.from(data, "base64"));
    else sockets.get(id)?.end();
  })
  .on("close", () => process.exit());
