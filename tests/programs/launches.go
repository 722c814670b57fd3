// launches PROGRAM [WORD...] runs a program, under the root that $ROOT names if it is set.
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
	command := exec.Command(os.Args[1], os.Args[2:]...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Chroot: os.Getenv("ROOT")}
	fmt.Println(command.Run())
}
