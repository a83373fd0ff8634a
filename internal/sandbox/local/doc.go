// Package local is the sandbox of the machine that belay runs on. It enforces the access that
// a command comes with. It does not decide on access, and knows nothing of turns or models.
//
// Files are reached directly. Commands are spawned by a helper, a second
// process of this same binary, which is started for the first command and ends
// them all when belay closes the sandbox or dies. On Linux the helper is the
// first process of a PID namespace, so the kernel does that for it. Where there
// are no namespaces it finds and kills its descendants itself.
//
// To confine a command, belay surveys the host and plans its mounts. The helper
// enforces the plan: on Linux in a view, with mounts or else with a fence, and on macOS
// with a Seatbelt profile. On Linux, belay's guard and broker rule on what those cannot.
//
// Start reading at sandbox.go. These files run in belay:
//
//   - resolve, open, write and files serve the file tools.
//   - scratch and temp keep the session's temporary files.
//   - launch, link, wire and process start a helper and talk to it.
//   - confine, bounds, survey and plan work out what a command may see and change.
//   - git, rules, settings and caches are the parts of a survey.
//   - watch, guard and refusal rule on trapped calls, and tell the model.
//   - net and ports set up the proxy, logins and forwarded ports.
//   - available and inspect find what this machine can enforce.
//
// These files run in the helper:
//
//   - helper*, spawn, census and procs start, find and end processes.
//   - limiter* hold commands to the session's limits.
//   - jail, view, mount, landlock, seccomp and seatbelt enforce a plan.
package local
