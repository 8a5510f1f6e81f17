"""One set of boxes, written in each format. A set maps photos' names to (class, left, top, width, height) rows."""

import json
from pathlib import Path

from PIL import Image

SIZE = WIDTH, HEIGHT = 200, 100
HEADER = "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsOccluded,IsTruncated,IsGroupOf,IsDepiction,IsInside"


def put(files, root="."):
    """Text or bytes under each name. None is a photo."""
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.new("RGB", SIZE).save(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(root)


def classes_of(photos):
    return sorted({row[0] for rows in photos.values() for row in rows})


def coco(photos, root):
    images = [{"id": name, "file_name": f"{name}.jpg", "width": WIDTH, "height": HEIGHT} for name in photos]
    rows = [{"image_id": name, "category_id": row[0], "bbox": row[1:]} for name in photos for row in photos[name]]
    categories = [{"id": name, "name": name} for name in classes_of(photos)]
    put({"coco.json": json.dumps({"images": images, "annotations": rows, "categories": categories})}, root)
    return Path(root, "coco.json")


def yolo(photos, root):
    classes = classes_of(photos)
    files = {"data.yaml": f"val: images/val\nnames: {json.dumps(classes)}\n"}
    for name, rows in photos.items():
        files[f"images/val/{name}.jpg"] = None
        files[f"labels/val/{name}.txt"] = "".join(
            f"{classes.index(label)} {(x + w / 2) / WIDTH:.6f} {(y + h / 2) / HEIGHT:.6f} {w / WIDTH} {h / HEIGHT}\n"
            for label, x, y, w, h in rows
        )
    return put(files, root)


def voc_object(label, x, y, w, h, more=""):
    box = f"<bndbox><xmin>{x}</xmin><ymin>{y}</ymin><xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox>"
    return f"<object>{more}<name>{label}</name>{box}</object>\n"


def voc_file(*objects, size=SIZE):
    stated = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation>\n<filename>stale.jpg</filename>{stated}\n{''.join(objects)}</annotation>\n"


def voc(photos, root):
    files = {f"Annotations/{name}.xml": voc_file(*(voc_object(*row) for row in rows)) for name, rows in photos.items()}
    return put(files | {f"JPEGImages/{name}.jpg": None for name in photos}, root)


def open_images(photos, root):
    ids = {label: f"/m/0{number}" for number, label in enumerate(classes_of(photos))}
    rows = [
        f"{name},xclick,{ids[label]},1,{x / WIDTH},{(x + w) / WIDTH},{y / HEIGHT},{(y + h) / HEIGHT},0,0,0,0,0"
        for name in photos
        for label, x, y, w, h in photos[name]
    ]
    files = {
        "validation-annotations-bbox.csv": "\n".join([HEADER, *rows, ""]),
        "class-descriptions-boxable.csv": "".join(f"{mid},{label}\n" for label, mid in ids.items()),
    }
    return put(files | {f"validation/{name}.jpg": None for name in photos}, root)


WRITERS = [yolo, voc, open_images]
