"""A report in words, for the terminal and for the page."""

from tensorwell._check.differences import Difference, Report


def summary(report: Report, what: str) -> str:
    """`what` names the things that were compared, such as `values`."""
    if report.ok:
        return f"no difference in the {what} of {report.compared:,} tensors"
    count = len({difference.name for difference in report.differences})
    if any(difference.kind == "unjudged" for difference in report.differences):
        return f"{count:,} of the tensors differ or cannot be judged; the first is {report.first}"
    if count == 1:
        return f"1 tensor differs: {report.first}"
    return f"{count:,} tensors differ; the first is {report.first}"


def scope(report: Report) -> list[str]:
    """The lengths that a signature met, or what a verdict against a trace does not cover."""
    errors, lines = report.errors or [], []
    if report.dims:
        lines.append("with " + ", ".join(f"{name}={each}" for name, each in report.dims.items()))
    if report.left_out:
        lines.append(f"left out {report.left_out:,} of the trace's tensors, which the port lacks")
    if rows := sum(each.excused_rows for each in errors):
        lines.append(f"excused {rows:,} rows that follow a near tie in routing")
    if report.ok and any(each.precision in ("bfloat16", "float16") for each in errors):
        lines.append("16 bits can hide a small fault, like another eps or GELU; try float32 too")
    return lines


def described(difference: Difference) -> str:
    sides = {"found": difference.actual, "expected": difference.expected}
    text = ", ".join(f"{side} {value}" for side, value in sides.items() if value)
    if difference.kind == "bounds":
        count = f"{difference.mismatches:,} of {difference.elements:,}"
        return f"{count} are out of bounds; first at {[*(difference.index or ())]}: {text}"
    if difference.mismatches:
        text = (
            f"{difference.mismatches:,} of {difference.elements:,} differ; largest error "
            f"{difference.largest_error:.6g} at {[*(difference.index or ())]}: {text}"
        )
    if difference.relative_error is not None:
        text += f"{'; ' if text else ''}relative error {difference.relative_error:.3g}"
    remark = "; ".join(filter(None, (difference.pattern, difference.hint)))
    return f"{text} ({remark})" if text and remark else text or remark
