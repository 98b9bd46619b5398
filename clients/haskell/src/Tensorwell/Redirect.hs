{-# LANGUAGE OverloadedStrings #-}

-- | Where a 307 or 308 leads. http-client's own following would allow https to http, turn some
-- posts into gets, and take the key to any host.
module Tensorwell.Redirect (redirected) where

import Data.ByteString (ByteString)
import qualified Data.ByteString.Char8 as Chars
import Data.Char (toLower)
import Data.Text (Text)
import qualified Network.HTTP.Client as Http
import Network.URI (escapeURIString, isAllowedInURI, parseURIReference, relativeTo)

-- | Build the next request from the first one, the latest one and the answer's @Location@. 'Left'
-- says why the redirect is refused.
redirected :: Http.Request -> Http.Request -> ByteString -> Either Text Http.Request
redirected first latest location = case Http.requestFromURI . (`relativeTo` Http.getUri latest) =<< reference of
  Nothing -> Left "redirected to something that is not an http or https URL"
  Just target
    | Http.secure latest && not (Http.secure target) -> Left "redirected from https to http"
    | otherwise ->
      Right
        first
          { Http.secure = Http.secure target,
            Http.host = Http.host target,
            Http.port = Http.port target,
            Http.path = Http.path target,
            Http.queryString = Http.queryString target,
            Http.requestHeaders = filter (mayReach target . fst) (Http.requestHeaders first)
          }
  where
    reference = parseURIReference (escapeURIString isAllowedInURI (Chars.unpack location))
    mayReach target name = name /= "Authorization" || origin target == origin first
    origin message = (Http.secure message, Chars.map toLower (Http.host message), Http.port message)
