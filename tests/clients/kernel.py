"""The kernel, through Jupyter's own clients. It has to be installed, with a session of ./app in ./s."""

# jupyter_kernel_test takes its samples as class attributes.
# ruff: noqa: RUF012

import time
import unittest

import jupyter_kernel_test
import nbclient
import nbformat

KERNEL = "rprof-shell"


class Protocol(jupyter_kernel_test.KernelTests):
    kernel_name = KERNEL
    language_name = "lua"
    file_extension = ".lua"
    code_hello_world = "print('hello, world')"
    code_stderr = "rprof.warn('careful')"
    completion_samples = [{"text": "rprof.rec", "matches": {"record"}}]
    complete_code_samples = ["1 + 1", "for i = 1, 2 do end"]
    incomplete_code_samples = ["for i = 1, 2 do", "x = {"]
    invalid_code_samples = ["x = = 2"]
    code_page_something = "rprof.record?"
    code_generate_error = "error('planted')"
    code_execute_result = [{"code": "1 + 2", "result": "3"}, {"code": "local a = 'x' a .. a", "result": "xx"}]
    code_display_data = [
        {"code": "print(rprof.open('s'):top())", "mime": "text/html"},
        {"code": "print(rprof.open('s'):timeline())", "mime": "image/png"},
    ]
    code_inspect_sample = "rprof.record"
    code_history_pattern = "1?2*"
    supported_history_operations = ("tail",)

    def test_completion_counts_characters(self):
        self.execute_helper("s = rprof.open('s')")
        code = "x = 'éé'; s:callers('hal')"
        reply = self.kc.complete(code, len(code) - 2, reply=True, timeout=15)["content"]
        self.assertEqual(reply["matches"], ["half"])
        self.assertEqual(code[reply["cursor_start"] : reply["cursor_end"]], "hal")

    def test_output_streams_and_an_interrupt_stops_the_cell_but_not_the_kernel(self):
        for interrupt in (self.km.interrupt_kernel, lambda: self.km.signal_kernel(2)):
            self.flush_channels()
            self.kc.execute("kept = 7; print('started'); while true do end")
            self.kc.execute("kept = 8")
            while self.kc.get_iopub_msg(timeout=15)["content"].get("text") != "started\n":
                pass
            interrupt()
            self.assertEqual(self.kc.get_shell_msg(timeout=15)["content"]["ename"], "KeyboardInterrupt")
            skipped = self.kc.get_shell_msg(timeout=15)["content"]
            self.assertEqual((skipped["status"], type(skipped["execution_count"])), ("aborted", int))
            time.sleep(0.3)
            self.flush_channels()
            self.assertEqual(self.execute_helper("kept")[1][0]["content"]["data"]["text/plain"], "7")

    def test_expressions_come_back_with_the_cell(self):
        asked = {"twice": "2 * half", "wrong": "error('planted')"}
        reply = self.kc.execute("half = 21", user_expressions=asked, reply=True, timeout=15)
        answers = reply["content"]["user_expressions"]
        self.assertEqual(answers["twice"]["data"], {"text/plain": "42"})
        self.assertIn("planted", answers["wrong"]["evalue"])

    def broadcast_after(self, channel, kind, content):
        request, said = self.kc.session.msg(kind, content), []
        channel.send(request)
        while said[-1:] != [{"execution_state": "idle"}]:
            message = self.kc.get_iopub_msg(timeout=15)
            if message["parent_header"].get("msg_id") == request["msg_id"]:
                said.append(message["content"])
        self.assertEqual(said[0], {"execution_state": "busy"})
        return said[1:-1]

    def test_a_widget_is_closed_and_a_control_request_has_its_statuses(self):
        opening = {"comm_id": "7", "target_name": "jupyter.widget", "data": {}}
        closing = self.broadcast_after(self.kc.shell_channel, "comm_open", opening)
        self.assertEqual(closing, [{"comm_id": "7", "data": {}}])
        self.assertEqual(self.broadcast_after(self.kc.control_channel, "kernel_info_request", {}), [])

    def test_a_request_with_the_wrong_key_is_not_run(self):
        key, self.kc.session.key = self.kc.session.key, b"another"
        self.kc.execute("unsigned = true")
        self.kc.session.key = key
        self.assertEqual(self.execute_helper("unsigned")[1][0]["content"]["data"]["text/plain"], "nil")


class WholeNotebook(unittest.TestCase):
    def test_each_kind_of_output(self):
        cells = [
            "s = rprof.record{'./app', 0.2}",
            "print('before') print(s:top()) print('after')",
            "s:top():head(3):plot()",
            "s:flamegraph()",
            "print(('x'):rep(3000000))",
            "x = 1\ny = s:top():filter('nonsense > 1')",
        ]
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
        nbclient.NotebookClient(notebook, kernel_name=KERNEL, allow_errors=True, timeout=60).execute()
        nbformat.validate(notebook)
        recorded, ordered, plot, flames, long, failed = (cell.outputs for cell in notebook.cells)
        self.assertEqual({output.name for output in recorded}, {"stderr", "stdout"})
        self.assertEqual([output.output_type for output in ordered], ["stream", "display_data", "stream"])
        self.assertIn(">half</td>", ordered[1].data["text/html"])
        self.assertEqual(set(plot[0].data), {"text/plain", "image/png"})
        self.assertIn("more bytes", long[-1].text)
        self.assertEqual(failed[0].evalue, "cell 6:2: unknown column 'nonsense'")
        with open("flames.html", "w") as page:
            page.write(flames[0].data["text/html"].replace('style="', 'style="display:none;', 1))


unittest.main()
