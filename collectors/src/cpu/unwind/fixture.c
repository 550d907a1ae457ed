/* Samples itself, for unwinding on another machine. Each sample on standard output is x0 to x30,
 * sp, pc, a length, and that much stack. The chain is main, outer, a signal, handler, middle, leaf. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

extern char *__libc_stack_end;
static volatile long samples, sink;

static void sample(int signal, siginfo_t *info, void *context) {
    mcontext_t *saved = &((ucontext_t *)context)->uc_mcontext;
    uint64_t length = (uint64_t)__libc_stack_end - saved->sp;
    sink = signal + info->si_code + write(1, (char *)saved + 8, 33 * 8) + write(1, &length, 8) + write(1, (void *)saved->sp, length);
    samples++;
}

KEEP void leaf(void) { sink++; }

KEEP void middle(int size) {
    volatile char frame[size];
    frame[0] = 0;
    leaf();
    sink += frame[0];
}

KEEP void handler(int signal) {
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    while (samples < 200) middle(signal);
    _exit(0);
}

/* As in the kernel's vDSO, the trampoline has no call frame information. */
void trampoline(void);
__asm__(".text\nnop\ntrampoline: mov x8, #139\nsvc #0");

KEEP void outer(void) {
    struct { void *handler; long flags; void *restorer; long mask; } action = {handler, 0x04000000, trampoline, 0};
    syscall(SYS_rt_sigaction, SIGUSR1, &action, NULL, 8);
    sink += raise(SIGUSR1);
}

int main(void) {
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = sample, .sa_flags = SA_SIGINFO}, NULL);
    outer();
    return sink;
}
