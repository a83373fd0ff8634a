// Package guard has no code. The packages below it decide what a call may do, and keep secrets out of sight.
// They know nothing of turns, owners or front ends.
//
//   - policy gives the verdict on a call, policy/script reads shell commands for it, and policy/grants stores approvals.
//   - gitguard keeps commands from leaving code that the person's own git would run.
//   - hook runs the user's own checks.
//   - redact masks secrets, and dotenv finds those in a workspace's .env files.
//   - keyrelay lets a program use a provider without holding its key.
package guard
