// launches ROOT PROGRAM [WORD...] runs a program under another root, or under this one if ROOT is "".
// Built with cgo it has a loader, but it still executes programs without the C library.
package main

import (
	"fmt"
	"os"
	"os/exec"
	_ "os/user"
	"syscall"
)

func main() {
	command := exec.Command(os.Args[2], os.Args[3:]...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Chroot: os.Args[1]}
	fmt.Println(command.Run())
}
