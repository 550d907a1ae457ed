/* Writes a Sysprof capture of itself, with Sysprof's own writer, to the file that its argument names:
 * 3 samples in leaf() and 1 in a made-up function, all under main; an allocation; two marks; a counter. */
#include <stdio.h>
#include <string.h>
#include <sysprof-capture.h>
#include <unistd.h>

enum { PID = 4242, START = 1000000000 };

__attribute__((noinline)) void leaf(void) { __asm__ volatile("nop; nop"); }

int main(int argc, char **argv) {
    SysprofCaptureWriter *writer = sysprof_capture_writer_new(argv[1], 0);
    sysprof_capture_writer_add_process(writer, START, -1, PID, "/usr/bin/painter --fast");
    char line[1024], access[8], path[1024];
    unsigned long start, end, offset, inode;
    for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);)
        if (sscanf(line, "%lx-%lx %s %lx %*s %lu %s", &start, &end, access, &offset, &inode, path) == 6 && access[2] == 'x')
            sysprof_capture_writer_add_map(writer, START, -1, PID, start, end, offset, inode, path);

    SysprofCaptureAddress stack[] = {(SysprofCaptureAddress)-512, (SysprofCaptureAddress)leaf + 1, (SysprofCaptureAddress)main + 8};
    for (int i = 0; i < 3; i++) sysprof_capture_writer_add_sample(writer, START + i, 0, PID, PID, stack, 3);
    sysprof_capture_writer_add_allocation_copy(writer, START, 0, PID, PID, 0x1000, 640, stack + 1, 2);
    stack[1] = sysprof_capture_writer_add_jitmap(writer, "script: draw");
    sysprof_capture_writer_add_sample(writer, START + 3, 0, PID, PID, stack, 3);

    sysprof_capture_writer_add_mark(writer, START + 10, -1, PID, 20, "gtk", "layout", "");
    sysprof_capture_writer_add_mark(writer, START, -1, PID, 100, "gtk", "frame", "");
    SysprofCaptureCounter counter = {"gtk", "fps", "", sysprof_capture_writer_request_counter(writer, 1), SYSPROF_CAPTURE_COUNTER_DOUBLE, {0}};
    sysprof_capture_writer_define_counters(writer, START, -1, PID, &counter, 1);
    sysprof_capture_writer_set_counters(writer, START + 5, -1, PID, (unsigned[]){counter.id}, &(SysprofCaptureCounterValue){.vdbl = 59.5}, 1);
    sysprof_capture_writer_unref(writer);
    return 0;
}
