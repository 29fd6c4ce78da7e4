import threading
import time

from kzoo.core.workers import overlapped
from kzoo.io.scan import check_size


def test_large_images_take_turns_however_small_their_files():
    decoding, together = set(), []

    def work(job):
        check_size("large", (6000, 6000), 3)
        decoding.add(job)
        time.sleep(0.02)
        together.append(len(decoding))
        decoding.remove(job)
        return job

    assert list(overlapped(work, range(4))) == [0, 1, 2, 3] and together == [1, 1, 1, 1]


def test_small_images_overlap_and_jobs_that_grow_do_not_block_each_other():
    all_started = threading.Barrier(3, timeout=20)

    def work(job):
        check_size("small", (512, 512), 3)
        all_started.wait()
        check_size("large", (6000, 6000), 3)
        return job

    assert list(overlapped(work, range(3))) == [0, 1, 2]
