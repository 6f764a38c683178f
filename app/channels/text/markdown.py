"""A reply's Markdown as text that reads well alone, with its styles beside it."""

import re
from unicodedata import east_asian_width

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.tree import SyntaxTreeNode

from .splitting import Mark, Style, Styled

DEEPEST = 20  # Deeper nesting is sent as it is: the parser would be slow, or drop the text.
STYLES: dict[str, Style] = {
    "strong": "bold",
    "heading": "bold",
    "th": "bold",
    "em": "italic",
    "s": "strikethrough",
}
# Multiplication, powers and Python's `__names__`, which would otherwise lose their signs.
NOT_EMPHASIS = re.compile(r"[\w)]\*[\w(]|[A-Za-z0-9]\*\*[A-Za-z0-9]|.__.", re.DOTALL)


def emphasis_in_chat(state: StateInline, silent: bool) -> bool:
    """CommonMark relies on spaces between words, and would leave `**注意：**这是` raw."""
    start, known = state.pos, len(state.delimiters)
    if not emphasis.tokenize(state, silent):
        return False
    before = state.src[start - 1] if start else " "
    signs, after = state.src[start : state.pos], state.src[state.pos : state.pos + 1] or " "
    for delimiter in state.delimiters[known:]:
        if NOT_EMPHASIS.fullmatch(before + signs + after):
            delimiter.open = delimiter.close = False
        elif signs[0] == "*" and {east_asian_width(before), east_asian_width(after)} & {"W", "F"}:
            delimiter.open, delimiter.close = not after.isspace(), not before.isspace()
    return True


def render(markdown: str) -> Styled:
    # HTML stays text, and so does a list of references, which would otherwise vanish.
    parser = MarkdownIt("js-default", {"maxNesting": DEEPEST + 2}).disable("reference")
    parser.inline.ruler.at("emphasis", emphasis_in_chat)
    tokens = parser.parse(markdown)
    if any(t.level > DEEPEST for block in tokens for t in (block, *(block.children or ()))):
        return Styled(markdown)
    writer = Writer()
    writer.children(SyntaxTreeNode(tokens), "\n\n")
    return Styled("".join(writer.pieces), writer.marks)


class Writer:
    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.marks: list[Mark] = []
        self._length = 0
        self._styles: list[Style] = []
        self._margin = ""

    def write(self, text: str, code: Style | None = None, language: str | None = None) -> None:
        if code != "pre":  # Code is there to be copied, so it gets no margin.
            text = text.replace("\n", "\n" + self._margin)
        start, self._length = self._length, self._length + len(text)
        self.pieces.append(text)
        styles = frozenset([code] if code else self._styles)  # Telegram's code takes no other.
        if text and styles:
            self.marks.append(Mark(start, self._length, styles, language))

    def children(self, parent: SyntaxTreeNode, between: str = "") -> None:
        for index, child in enumerate(parent.children):
            self.write(between if index else "")
            self.node(child)

    def node(self, node: SyntaxTreeNode) -> None:
        match node.type:
            case "text" | "text_special":
                self.write(node.content)
            case "softbreak" | "hardbreak":
                self.write("\n")
            case "code_inline":
                self.write(node.content, "code")
            case "fence" | "code_block":
                language = next(iter(node.info.split()), None)
                self.write(node.content.rstrip("\n"), "pre", language)
            case "hr":
                self.write("————")
            case "link" | "image":
                self.link(node)
            case "blockquote":
                self.indented(node, "│ ", "│ ")
            case "list_item":
                self.indented(node, f"{node.info}. " if node.info else "• ", "   ")
            case "bullet_list" | "ordered_list" | "table" | "thead" | "tbody":
                self.children(node, "\n")
            case "tr":
                self.children(node, " │ ")
            case kind if kind in STYLES:
                self._styles.append(STYLES[kind])
                self.children(node)
                self._styles.pop()
            case _:
                self.children(node)

    def indented(self, node: SyntaxTreeNode, opening: str, margin: str) -> None:
        self.write(opening)
        outer, self._margin = self._margin, self._margin + margin
        self.children(node, "\n")
        self._margin = outer

    def link(self, node: SyntaxTreeNode) -> None:
        """The address is always shown, so that a label can't hide where it leads."""
        first = len(self.pieces)
        self.children(node)
        label = "".join(self.pieces[first:])
        address = str(node.attrs.get("href") or node.attrs.get("src") or "")
        if address not in ("", label) and node.markup != "autolink":
            self.write(f" ({address})" if label else address)
