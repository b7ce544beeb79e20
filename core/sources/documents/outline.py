"""From a parser's parts to sections: leaving out reference lists, and applying the depth."""

import re

from ...ledger import Stage
from .document import Part, Section


def _names(*languages: str) -> frozenset[str]:
    return frozenset(name for names in languages for name in names.split(", "))


# Headings that never stand over prose.
_LISTS = _names(
    "references, external links, external link, see also, further reading, footnotes, citations, "
    "works cited, cited works, cited sources, general references, general sources, endnotes, "
    "explanatory notes, related articles, related pages, other websites, related links, "
    "additional reading, suggested reading, recommended reading, table of contents",
    "einzelnachweise, weblinks, siehe auch, fußnoten, belege",
    "références, notes et références, liens externes, lien externe, voir aussi, articles connexes",
    "referencias, enlaces externos, véase también, referências, ligações externas, ver também",
    "collegamenti esterni, voci correlate, altri progetti, referències, enllaços externs",
    "referenties, externe links, externe link, zie ook, referenser, externa länkar, se även",
    "przypisy, linki zewnętrzne, zobacz też, externí odkazy, související články",
    "примечания, ссылки, см. также, примітки, посилання, див. також",
    "kaynakça, dış bağlantılar, ayrıca bakınız, referensi, pranala luar, lihat pula",
    "tham khảo, liên kết ngoài, xem thêm, chú thích, อ้างอิง, แหล่งข้อมูลอื่น, ดูเพิ่ม",
    "مراجع, المراجع, وصلات خارجية, انظر أيضًا, پیوند به بیرون, جستارهای وابسته, پانویس",
    "הערות שוליים, קישורים חיצוניים, ראו גם, παραπομπές, εξωτερικοί σύνδεσμοι, δείτε επίσης",
    "सन्दर्भ, संदर्भ, बाहरी कड़ियाँ, इन्हें भी देखें, बाह्य दुवे, তথ্যসূত্র, বহিঃসংযোগ, আরও দেখুন",
    "மேற்கோள்கள், வெளி இணைப்புகள், మూలాలు, బయటి లింకులు, അവലംബം, ಉಲ್ಲೇಖಗಳು",
    "脚注, 出典, 参考文献, 関連項目, 外部リンク, 參考文獻, 参考资料, 參考資料, 外部链接, 外部連結",
    "参见, 參見, 각주, 참고 문헌, 외부 링크, 같이 보기",
)
# These head a reference list at the end of a document, but may head prose in the middle of it.
_CLOSING_LISTS = _names(
    "notes, note, sources, source, bibliography, literature, links, resources, reference, "
    "primary sources, secondary sources, selected bibliography, select bibliography",
    "literatur, quellen, anmerkungen, bibliographie, annexes, notas, bibliografía, bibliografia",
    "bronnen, noten, literatuur, källor, noter, literatura, литература, источники, джерела",
    "література, مصادر, منابع, 注釈, 注释, 註釋",
)
_ALL_LISTS = _LISTS | _CLOSING_LISTS
_NUMBERING = re.compile(r"\A[\d.]+ +")
_CONJUNCTION = re.compile(r",? and |, | & ")


def outline(parts: list[Part], depth: int, paragraphs: Stage) -> list[Section]:
    """The sections that hold prose. Parts more than `depth` levels down join the one above."""
    sections: list[Section] = []
    above: list[int] = []
    for part, listed in zip(parts, _reference_lists(parts), strict=True):
        paragraphs.see(len(part.paragraphs) + part.skipped)
        paragraphs.drop("not prose", part.skipped)
        if listed:
            paragraphs.drop("in a reference or link section", len(part.paragraphs))
            continue
        while above and above[-1] >= part.level:
            above.pop()
        if len(above) < depth:
            sections.append(Section(part.heading, []))
        if part.heading:
            above.append(part.level)
        sections[-1].paragraphs.extend(part.paragraphs)
    return [section for section in sections if section.paragraphs]


def heads_references(heading: str) -> bool:
    """Whether a heading is one that reference lists and link sections go by."""
    return _ALL_LISTS.issuperset(_subjects(heading))


def _subjects(heading: str) -> list[str]:
    """`7. Notes and references` has two."""
    return _CONJUNCTION.split(_NUMBERING.sub("", heading.lower().rstrip(":")))


def _reference_lists(parts: list[Part]) -> list[bool]:
    """Which parts are reference lists or link sections, or lie under one."""
    listed = [False] * len(parts)
    top = min((part.level for part in parts if part.heading), default=0)
    closing, unsettled = True, []
    for at in reversed(range(len(parts))):
        part, subjects = parts[at], _subjects(parts[at].heading)
        named = _ALL_LISTS.issuperset(subjects) and (
            (closing and part.level == top) or not _LISTS.isdisjoint(subjects)
        )
        unsettled.append(at)
        if named:
            listed[at] = True
            unsettled.pop()
            while unsettled and parts[unsettled[-1]].level > part.level:
                listed[unsettled.pop()] = True
        elif part.level == top and closing:
            closing = not any(parts[below].paragraphs for below in unsettled)
            unsettled.clear()
    return listed
