// This program has signal handlers without SA_RESTART. It exits with 0 if it
// sees nothing of the watcher. Its argument says what to try.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t handled;

static void count(int sig) { handled++; }

static void check(int ok, const char *what) {
	if (!ok) {
		perror(what);
		_exit(1);
	}
}

static void tick(int microseconds) {
	struct itimerval timer = {{0, microseconds}, {0, microseconds}};
	setitimer(ITIMER_REAL, &timer, NULL);
}

static void mask(int how) {
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGALRM);
	pthread_sigmask(how, &set, NULL);
}

// storm writes until it has been signalled many times.
static void *storm(void *unused) {
	mask(SIG_UNBLOCK);
	tick(500);
	while (handled < 400) {
		int fd = open("file", O_WRONLY | O_CREAT, 0600);
		check(fd >= 0, "open");
		close(fd);
		check(rename("file", "other") == 0, "rename");
		check(unlink("other") == 0, "unlink");
	}
	tick(0);
	return NULL;
}

static int succeeds(pid_t child) {
	int status;
	return waitpid(child, &status, 0) == child && status == 0;
}

int main(int argc, char **argv) {
	const char *mode = argv[1];
	struct sigaction action = {.sa_handler = count};
	check(sigaction(SIGALRM, &action, NULL) == 0, "sigaction");

	if (!strcmp(mode, "storm")) {
		storm(NULL);
	} else if (!strcmp(mode, "thread")) {
		pthread_t thread;
		mask(SIG_BLOCK);
		pthread_create(&thread, NULL, storm, NULL);
		pthread_join(thread, NULL);
	} else if (!strcmp(mode, "fork")) {
		pid_t child = fork();
		if (child == 0) {
			storm(NULL);
			_exit(0);
		}
		check(succeeds(child), "child");
	} else if (!strcmp(mode, "blocked")) {
		int ends[2];
		char byte;
		check(pipe(ends) == 0 && mkfifo("fifo", 0600) == 0, "pipe");
		tick(5000);
		check(read(ends[0], &byte, 1) < 0 && errno == EINTR, "read");
		check(open("fifo", O_WRONLY) < 0 && errno == EINTR, "open");
	} else if (!strcmp(mode, "suspend")) {
		int status;
		pid_t child = fork();
		if (child == 0) {
			raise(SIGSTOP);
			_exit(0);
		}
		check(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status), "stop");
		kill(child, SIGCONT);
		check(succeeds(child), "child");
	} else if (!strcmp(mode, "traceme")) {
		pid_t child = fork();
		if (child == 0) {
			_exit(ptrace(PTRACE_TRACEME, 0, 0, 0) != 0);
		}
		check(succeeds(child), "child");
	} else if (!strcmp(mode, "attach")) {
		pid_t child = fork();
		while (child == 0) {
			pause();
		}
		check(ptrace(PTRACE_SEIZE, child, 0, 0) == 0, "seize");
		kill(child, SIGKILL);
#ifdef __x86_64__
	} else if (!strcmp(mode, "i386")) {
		long result, mkdir32 = 39; // The string has a low address unless the program is position-independent.
		__asm__ volatile("int $0x80" : "=a"(result) : "a"(mkdir32), "b"("narrow"), "c"(0700) : "memory");
		check(result == 0, "mkdir");
#endif
	} else {
		check(!strcmp(mode, "none"), mode);
	}
	return 0;
}
