"""This module sets the panels' fonts, colours and spacing."""

from typing import TypeAlias

from imgui_bundle import ImVec2, ImVec4, imgui

from oris.client.render.overlay.text import system_font
from oris.scene.fonts import Family, bundled_font

Color: TypeAlias = tuple[float, float, float, float]

TEXT: Color = (0.9, 0.92, 0.95, 1.0)
MUTED: Color = (0.6, 0.65, 0.72, 1.0)
ACCENT: Color = (1.0, 0.78, 0.3, 1.0)
LINK: Color = (0.5, 0.76, 1.0, 1.0)
SUCCESS: Color = (0.55, 0.87, 0.62, 1.0)
ERROR: Color = (1.0, 0.56, 0.52, 1.0)
SELECTED: Color = (0.16, 0.26, 0.41, 1.0)
LABEL_BACKGROUND: Color = (0.06, 0.09, 0.13, 0.72)
BACKGROUND: Color = (0.105, 0.12, 0.15, 1.0)

_TEXT_SIZE = 19  # The line height in pixels. The letters are smaller, to leave room for accents.
CODE_SIZE = 17
_REGULAR = 3 << 16  # FreeType's index of a variable font's third named weight, Regular.
_DARK: Color = (0.07, 0.08, 0.1, 1.0)
_FIELD: Color = (0.17, 0.195, 0.245, 1.0)
_RAISED: Color = (0.22, 0.26, 0.33, 1.0)
_HOVERED: Color = (0.27, 0.34, 0.45, 1.0)
_ACTIVE: Color = (0.22, 0.42, 0.68, 1.0)
_COLORS: dict[Color, str] = {  # Each colour has the names of the imgui styles that use it.
    TEXT: "text",
    MUTED: "text_disabled",
    LINK: "text_link check_mark slider_grab_active",
    ACCENT: "tab_selected_overline",
    BACKGROUND: "window_bg tab_selected tab_dimmed_selected",
    _DARK: "title_bg title_bg_active menu_bar_bg popup_bg tab tab_dimmed",
    _FIELD: "frame_bg table_header_bg table_border_light table_border_strong separator header",
    _RAISED: "border button frame_bg_hovered frame_bg_active",
    _HOVERED: "button_hovered header_hovered tab_hovered",
    _ACTIVE: "button_active header_active slider_grab plot_histogram",
    (0.0, 0.0, 0.0, 0.0): "scrollbar_bg tab_dimmed_selected_overline",
}


def load_fonts() -> None:
    _load_font("sans", _TEXT_SIZE)
    _load_font("mono", CODE_SIZE)


def _load_font(family: Family, size: float) -> None:
    """Loads a bundled font, with a system font as the fallback for glyphs that it lacks."""
    atlas, config = imgui.get_io().fonts, imgui.ImFontConfig()
    config.font_no = _REGULAR
    atlas.add_font_from_file_ttf(bundled_font(family), size, config)
    if (face := system_font()) is not None:
        config.font_no, config.merge_mode = 0, True
        atlas.add_font_from_file_ttf(str(face.path), size * 0.85, config)


def apply(scale: float) -> None:
    """Sets imgui's style for this scale."""
    style = imgui.get_style()
    for color, names in _COLORS.items():
        for name in names.split():
            style.set_color_(imgui.Col_[name], ImVec4(*color))
    metrics = {
        "window_padding": (8, 6),
        "frame_padding": (7, 2),
        "item_spacing": (6, 4),
        "item_inner_spacing": (4, 4),
        "cell_padding": (4, 2),
        "separator_text_padding": (0, 2),
    }
    for name, (x, y) in metrics.items():
        setattr(style, name, ImVec2(round(x * scale), round(y * scale)))
    for name in ("window", "frame", "grab", "popup", "tab"):
        setattr(style, f"{name}_rounding", 3 * scale)
    style.indent_spacing = style.scrollbar_size = style.grab_min_size = round(11 * scale)
    style.separator_text_border_size = 1
    style.disabled_alpha = 0.5
    style.window_menu_button_position = imgui.Dir.none
    style.docking_node_has_close_button = False
    style.tab_close_button_min_width_selected = 0  # A tab's close button shows only on hover.
    style.font_size_base, style.font_scale_dpi = _TEXT_SIZE, scale


def packed(color: Color, opacity: float = 1.0) -> int:
    """Returns the colour as the 32-bit integer that imgui's draw lists take."""
    return imgui.color_convert_float4_to_u32(ImVec4(*color[:3], color[3] * opacity))
