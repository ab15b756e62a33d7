"""Compare memories decision by decision, on recorded steps."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from memonaut.cli.options import parse_comma_list
from memonaut.cli.output import print_result
from memonaut.envs.tasks import parse_seeds

FORWARDED_OPTIONS = ("policy", "compressor", "only", "memory_tokens", "longer", "only_missed")


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `memonaut ablate` to `parser`."""
    parser.add_argument("source", metavar="SUITE_OR_DIR", help="miniwob, trails, or Mind2Web's shards")
    parser.add_argument(
        "--out", required=True, metavar="DIR", help="for the recorded episodes, which a next run reuses"
    )
    parser.add_argument(
        "--arms",
        type=parse_comma_list,
        default="latent,text,fixed",
        metavar="A,B",
        help="memory modes; injected, no-gate, injected-no-gate, bank, full-bank; or compressors' directories "
        "(default: %(default)s)",
    )
    parser.add_argument("--only", type=parse_comma_list, metavar="A,B", help="task names or groups")
    parser.add_argument("--seeds", default="100000:100008", metavar="FROM:TO", help="(default: %(default)s)")
    parser.add_argument("--policy", metavar="P", help="a model on this machine, or a directory from train/policy.py")
    parser.add_argument("--compressor", type=Path, metavar="DIR", help="for latent and its variants")
    parser.add_argument("--memory-tokens", type=int, default=48, metavar="N", help="of recalled text (default: 48)")
    parser.add_argument("--longer", type=int, default=0, metavar="N", help="add N other steps to the evidence")
    parser.add_argument("--only-missed", action="store_true", help="score only what is wrong without memory")


def execute(options: Namespace) -> None:
    """Score each arm on the recorded decisions, and print the paired differences."""
    from memonaut.eval.ablation import ablate
    from memonaut.eval.paired import format_comparison

    settings = {name: getattr(options, name) for name in FORWARDED_OPTIONS}
    result = ablate(options.source, options.out, options.arms, seeds=parse_seeds(options.seeds), **settings)
    lines = []
    for baseline, differences in result["against"].items():
        if differences:
            lines.append(f"Against {baseline}:")
            lines += [format_comparison(arm, difference) for arm, difference in differences.items()]
    if result["gate"]:
        lines.append("Gate AUROC {auroc}: {needed} needed blocks, {irrelevant} injected.".format(**result["gate"]))
    print_result(options, result, lines)
