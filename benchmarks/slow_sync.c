/* Loaded with LD_PRELOAD, this makes every sync take 10 ms longer, as on a slow disk.
   Each adds a byte to the file $SYNC_TALLY, which shows that the delay really applied. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int slowly(long call, int descriptor) {
    int tally = open(getenv("SYNC_TALLY"), O_WRONLY | O_APPEND | O_CLOEXEC);
    if (tally < 0 || write(tally, ".", 1) != 1) abort();
    close(tally);
    usleep(10000);
    return syscall(call, descriptor);
}

int fsync(int descriptor) { return slowly(SYS_fsync, descriptor); }

int fdatasync(int descriptor) { return slowly(SYS_fdatasync, descriptor); }
