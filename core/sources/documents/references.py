"""The headings that reference lists and link sections go by, in many languages."""

import re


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
_LAST_WORDS = frozenset(name.rpartition(" ")[2] for name in _ALL_LISTS)


def heads_list(heading: str) -> bool:
    """Whether a heading may stand over a reference list or links."""
    last = heading.rpartition(" ")[2].lower().rstrip(":")
    return last in _LAST_WORDS and _ALL_LISTS.issuperset(_subjects(heading))


def never_heads_prose(heading: str) -> bool:
    return heads_list(heading) and not _LISTS.isdisjoint(_subjects(heading))


def _subjects(heading: str) -> list[str]:
    """`7. Notes and references` has two."""
    return _CONJUNCTION.split(_NUMBERING.sub("", heading.lower().rstrip(":")))
