"""The agent's flags and its output."""

import json
import os
import signal

from running import FAKE, Case, column


class Flags(Case):
    def test_help_names_every_flag(self):
        done = self.run_agent("--help")
        self.assertEqual((done.returncode, self.calls), (0, set()))
        for flag in ["list", "device", "memory", "timeout", "driver", "json", "help", "version"]:
            self.assertIn(f"--{flag} ", done.stdout.decode())
        self.assertRegex(self.run_agent("-V").stdout, rb"\Agpu-agent \d+\.\d+\.\d+\n\Z")

    def test_a_bad_flag_gets_one_line_and_loads_nothing(self):
        for flags, message in [
            (["--jsn"], "--jsn: no such flag"),
            (["0"], "0: no such flag"),
            ([""], ": no such flag"),
            ([b"--\xff\x1b\n"], "--\ufffd  : no such flag"),
            (["--json=1"], "--json '1': takes no value"),
            (["--device"], "--device: needs a value"),
            (["--driver="], "--driver '': needs a value"),
            (["--driver", "--json"], "--driver: needs a value"),
            (["--device", "-1"], "--device '-1': not a device's index"),
            (["--device=1.0"], "--device '1.0': not a device's index"),
            (["--device=18446744073709551616"], "too large"),
            (["--memory", "64"], "--memory '64': less than 4KiB"),
            (["--memory=1X"], "not a size"),
            (["--memory=G"], "not a size"),
            (["--memory=1.G"], "not a size"),
            (["--memory=1.0001G"], "not a size"),
            (["--memory=16777217T"], "too large"),
            (["--memory=0%"], "from 1% to 99%"),
            (["--memory=100%"], "from 1% to 99%"),
            (["--timeout=0"], "less than 1ms"),
            (["--timeout=0.5ms"], "less than 1ms"),
            (["--timeout=soon"], "not a duration"),
            (["--timeout=24.001h"], "too large"),
            (["--timeout=1441m"], "too large"),
            (["--timeout=86401"], "too large"),
            (["--timeout=" + "9" * 40], "too large"),
        ]:
            with self.subTest(flags):
                done = self.run_agent(*flags)
                self.assertEqual((done.returncode, done.stdout, self.calls), (2, b"", set()))
                self.assertRegex(done.stderr.decode(), r"\Agpu-agent: .*; see --help\n\Z")
                self.assertIn(message, done.stderr.decode())

    def test_the_longest_deadline_can_be_given_in_each_unit(self):
        for time in ["24h", "1440m", "86400s", "86400", "86400000ms"]:
            self.report("healthy", 0, "--list", "--timeout", time)

    def test_sizes_have_units(self):
        for flags, size in [
            (["--memory", "4103"], 4096),
            (["--memory=8kb"], 8000),
            (["--memory=1.5MiB"], 3 << 19),
            (["--memory=0.001g"], 1073736),
            (["--memory=25%"], 1000000),
            ([], 2000000),
        ]:
            with self.subTest(flags):
                done = self.run_agent("--json", "--device=1", *flags, fake="memory 4000000")
                self.assertEqual(json.loads(done.stdout)["devices"][0]["memory"]["bytes"], size)


class Output(Case):
    def test_any_bytes_in_a_name_survive_as_json(self):
        names = [bytes(range(1, 128)), bytes(range(128, 256)), "é\u2028\x85😀".encode() + b"\xf0\x9f"]
        for name in names:
            fake = "name " + "".join(f"%{byte:02x}" for byte in name)
            report = self.report("healthy", 0, "--list", fake=fake)
            self.assertEqual(column(report, "name"), [name.decode(errors="replace")] * 2)
            text = self.run_agent("--list", fake=fake).stdout.decode()
            self.assertEqual(text.count("\n"), 8)
            self.assertNotRegex(text, "[\0-\t\v-\x1f\x7f-\x9f]")

    def test_any_bytes_in_a_path_survive_as_json(self):
        path = bytes(self.folder) + b'/"\\\n\x1b\xff'
        expected = path.decode(errors="replace")
        self.assertEqual(self.report("no-driver", 3, driver=path)["driver_path"], expected)
        os.symlink(FAKE, path)
        self.assertEqual(self.report("healthy", 0, "--list", driver=path)["driver_path"], expected)
        self.report("unloadable", 1, driver=b'"' * 5000)

    def test_short_and_interrupted_writes_lose_nothing(self):
        reluctant = self.library("""
            #include <errno.h>
            #include <sys/syscall.h>
            long syscall(long, ...);
            long write(int fd, const void* bytes, unsigned long count) {
                static int turn;
                if (fd != 1) return syscall(SYS_write, fd, bytes, count);
                if (++turn % 3 == 0) return syscall(SYS_write, fd, bytes, count < 7 ? count : 7);
                errno = turn % 3 == 1 ? EINTR : EAGAIN;
                return -1;
            }""")
        report = self.report("healthy", 0, "--list", fake="devices 40", env={"LD_PRELOAD": reluctant})
        self.assertEqual(column(report, "index"), list(range(40)))

    def test_a_reader_that_has_left_does_not_change_the_exit_status(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        for fake, status in [("", 0), ("devices 0", 3)]:
            done = self.run_agent("--list", fake=fake, stdout=writer)
            self.assertEqual((done.returncode, done.stderr), (status, b""))
        self.assertEqual(self.run_agent("--list", preexec_fn=lambda: os.close(1)).returncode, 0)

    def test_a_report_that_cannot_be_written_is_a_failure(self):
        with open("/dev/full", "wb") as full:
            done = self.run_agent("--list", stdout=full)
        self.assertEqual(done.returncode, 1)
        self.assertEqual(done.stderr, b"gpu-agent: cannot write the output (errno 28)\n")

    def test_a_reader_that_never_reads_does_not_hold_the_agent(self):
        reader, writer = os.pipe()
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, writer)
        os.set_blocking(writer, False)
        os.write(writer, bytes(1 << 21))
        os.set_blocking(writer, True)

        def block_alarm():
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])

        done = self.run_agent("--list", "--timeout=1s", stdout=writer, preexec_fn=block_alarm)
        self.assertEqual(done.returncode, 1)
