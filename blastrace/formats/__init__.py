"""Calls as text and as bytes: writers for our logs, and readers for ours and for other libraries'."""

from blastrace.formats.bench_options import Bench, parse_bench
from blastrace.formats.entries import Auxiliary, BadLine, Echo, Entry, Novelty, OtherCall, Record, Text
from blastrace.formats.entries import Duration, UnknownCall, Unseen
from blastrace.formats.json_call import call_from_json, call_to_json
from blastrace.formats.log import Log, no_calls, open_log, read_log
from blastrace.formats.spelling import Style, Template, scalar_class
from blastrace.formats.write.lines import bench_line, bench_template, handle_line, profile_key, profile_line
from blastrace.formats.write.lines import trace_line, trace_template, unseen_comment, unseen_event
