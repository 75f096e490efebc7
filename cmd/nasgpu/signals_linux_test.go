package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// openTerminal returns the two ends of a new pseudo-terminal.
func openTerminal(t *testing.T) (user, program *os.File) {
	t.Helper()
	user, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Skipf("this system has no pseudo-terminals: %v", err)
	}
	number, err := unix.IoctlGetInt(int(user.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(user.Fd()), unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		program, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	return user, program
}

func openPipe(t *testing.T) (user, program *os.File) {
	t.Helper()
	user, program, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	return user, program
}

func TestASearchOutlivesItsConnection(t *testing.T) {
	allowHangUps()
	want, _ := unbroken(t, "dna")
	for _, c := range []struct {
		name    string
		open    func(*testing.T) (user, program *os.File)
		hangsUp bool // the kernel sends SIGHUP when the user's end closes
		shell   string
		status  int
	}{
		{"terminal", openTerminal, true, `exec "$@"`, 129},
		{"terminal, ignoring SIGHUP as nohup does", openTerminal, true, `trap '' HUP; exec "$@" >/dev/null`, 0},
		{"pipe", openPipe, false, `exec "$@"`, 141}, // It finishes, and then has nowhere to print its result.
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			user, program := c.open(t)
			args := append([]string{"-c", c.shell, "sh"}, tinySearch("dna", dir)...)
			cmd := exec.CommandContext(t.Context(), "sh", args...)
			cmd.Env = append(os.Environ(), "TERM=xterm")
			cmd.Stdout, cmd.Stderr = program, program
			cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: c.hangsUp, Ctty: 2}
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			program.Close()
			running := &child{Cmd: cmd, lines: bufio.NewScanner(user)}
			running.until("plan: ")
			user.Close()
			running.expect(t, c.status, "plan: ")

			if finished := readStudy(t, dir).Result != nil; finished == (c.status == 129) {
				t.Errorf("finished: %v", finished)
			}
			startChild(t, "nasgpu", "resume", dir, "--device", "cpu").expect(t, 0, "")
			want.check(t, dir)
		})
	}
}
