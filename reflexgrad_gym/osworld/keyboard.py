"""A workaround for pyautogui, which types `<` as `>` in OSWorld's VMs.

OSWorld's own covers only `typewrite('...')`, without an interval or a line break.
"""

import ast


def fix_less_than(action: str) -> str:
    """`action`, with each `<` in a literal that it types pressed as shift and comma."""
    if "<" not in action:
        return action
    try:
        tree, rewriter = ast.parse(action), _Rewriter()
        rewriter.visit(tree)
        return ast.unparse(tree) if rewriter.changed else action
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return action


class _Rewriter(ast.NodeTransformer):
    changed = False

    def visit_Call(self, call: ast.Call) -> ast.AST:
        match call:
            case ast.Call(
                ast.Attribute(ast.Name("pyautogui"), "write" | "typewrite"),
                [ast.Constant(str(text)), *rest],
            ) if "<" in text:
                self.changed = True
                write = ast.Attribute(ast.Name("pyautogui"), "write")
                key = ast.parse("pyautogui.hotkey('shift', ',')", mode="eval").body
                calls: list[ast.expr] = []
                for part in text.split("<"):
                    calls += [key, ast.Call(write, [ast.Constant(part), *rest], call.keywords)]
                return ast.Tuple(calls[1:])
        return self.generic_visit(call)
