// Package lease asks the kernel who is using a file.
package lease
