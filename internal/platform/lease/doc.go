// Package lease asks the kernel who is using a file. It changes no file.
package lease
